package service

import (
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// AnswerReport is the JSON in which every face tells the answer that counts.
type AnswerReport struct {
	Run string `json:"run"`
	effect.Answer
	Changed bool        `json:"changed"`
	Fate    effect.Fate `json:"fate"`
}

// ReportAnswer tells what became of an approval, a denial or an answer.
func ReportAnswer(d *runs.Delivery) AnswerReport {
	return AnswerReport{d.Run, d.Counting(), d.Earlier == nil, d.Fate}
}

// LetterReport is the JSON in which every face tells the fate of a letter that answers no request.
type LetterReport struct {
	Run    string            `json:"run"`
	Kind   effect.LetterKind `json:"kind"`
	Name   string            `json:"name,omitempty"`
	ID     string            `json:"id,omitempty"`
	Fate   effect.Fate       `json:"fate"`
	Reason string            `json:"reason,omitempty"`
}

// ReportLetter tells what became of an event, a message or a stop.
func ReportLetter(d *runs.Delivery) LetterReport {
	return LetterReport{d.Run, d.Letter.Kind, d.Letter.Name, d.Letter.ID, d.Fate, d.Reason}
}
