package effect

import (
	"bytes"
	"encoding/json"
)

// LetterKind is the name of the signal, and of the Update, that brings a letter.
type LetterKind string

// The kinds of letter.
const (
	ApprovalLetter LetterKind = "approval" // ID and Approve, and perhaps Set or Reason
	AnswerLetter   LetterKind = "answer"   // ID and Value
	EventLetter    LetterKind = "event"    // Name and Value, and perhaps ID
	SteerLetter    LetterKind = "steer"    // Text, and perhaps ID
	StopLetter     LetterKind = "stop"     // perhaps Reason
)

// LetterKinds lists them in the order in which a run reads those that came together.
func LetterKinds() []LetterKind {
	return []LetterKind{ApprovalLetter, AnswerLetter, EventLetter, SteerLetter, StopLetter}
}

// The limits of a run's inbox.
const (
	MaxLetterBytes = 1 << 20
	MaxKeptLetters = 1000 // events and messages that nothing has taken yet
	MaxKeptBytes   = 16 << 20
	MaxSeenIDs     = 10_000 // the newest are remembered
)

// Letter is what a person or another system sends to a run. Its JSON is the signal's argument.
type Letter struct {
	Kind LetterKind `json:"-"`
	// ID names the request that is answered. On an event or a message it is the sender's, and a second letter with it is dropped.
	ID      string `json:"id,omitempty"`
	Approve *bool  `json:"approve,omitempty"`
	Set     JSON   `json:"set,omitempty"` // an object of arguments, in place of those proposed
	Reason  string `json:"reason,omitempty"`
	Name    string `json:"name,omitempty"`
	Value   JSON   `json:"value,omitempty"`
	Text    string `json:"text,omitempty"`
	By      string `json:"by,omitempty"`
	// Once keeps a retry from delivering a message that was reported as unused, for a sender who then sends it elsewhere.
	Once bool `json:"once,omitempty"`
	// Ref comes back in each Receipt, so that a sender knows its own.
	Ref string `json:"ref,omitempty"`

	// Number counts the run's letters from 1. The machine gives it.
	Number int `json:"-"`
	// Fault says why the letter could not be read, and Strays names its fields that mean nothing.
	Fault  string   `json:"-"`
	Strays []string `json:"-"`
}

// Fate is what became of a letter.
type Fate string

// The fates. Only Kept is followed by another.
const (
	Used      Fate = "used"
	Kept      Fate = "kept"
	Duplicate Fate = "duplicate"
	Unused    Fate = "unused"
)

// Receipt tells a letter's fate, and is the result of its Update.
// A message that finds no delegation open gets its first only once one opens, or none will.
type Receipt struct {
	Number int        `json:"number"`
	Kind   LetterKind `json:"kind"`
	About  string     `json:"about,omitempty"` // the request's ID, the event's name, or the start of the message
	Ref    string     `json:"ref,omitempty"`
	Fate   Fate       `json:"fate"`
	Reason string     `json:"reason,omitempty"`
}

// JSON is a JSON text. Unlike json.RawMessage, it lets a struct that holds it be compared.
type JSON string

// MarshalJSON writes the text itself.
func (j JSON) MarshalJSON() ([]byte, error) {
	if j == "" {
		return []byte("null"), nil
	}
	return []byte(j), nil
}

// UnmarshalJSON keeps the text, without the space between its parts.
func (j *JSON) UnmarshalJSON(data []byte) error {
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	*j = JSON(compact.String())
	return err
}
