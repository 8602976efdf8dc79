// Package rules names each way in which the machine's behaviour has changed between releases.
//
// A run pins a version when it begins, and behaves by that version's rules for ever, since a replay must
// do just what the first pass did. Code asks for a rule by its name, and never compares versions.
package rules

import "fmt"

// Version is the behaviour of the machine and the driver, and the format of snapshots.
type Version int

// Newest is the version that new runs pin. All the changes of one release share it.
const Newest = 2

// Rule is a change that a replay could notice.
type Rule int

// The rules.
const (
	// Always is for tables whose entries name a rule: it marks what every version has.
	Always Rule = iota
	// OwnWords keeps the last texts of libraries out of errors. Earlier runs recorded them, so they still get them.
	OwnWords
	// SessionQueue has a run wait in line for its session until it is woken, and give the session up however it ends.
	SessionQueue
	// ResetsRemember has a run learn of a reset before it does anything more, and count what it had spent.
	ResetsRemember
	// HandBacks has a worker pass on a call for which it lacks something, and keeps such calls from looking lost.
	HandBacks
	// RolloversStopClocks keeps the wait for a rollover out of the time of a @timeout.
	RolloversStopClocks
	// WritesEndFirst has a @timeout or a cancellation wait until the writes that it cuts off have stopped.
	WritesEndFirst
	// Files shows a model the images and PDFs that its tools give.
	Files
	// BoundedIntake has a run take in large results one at a time.
	BoundedIntake
	// SmallSnapshots has a wide map start its items as workers become free, and a run that carries much roll over less often.
	SmallSnapshots
	// PlainAmounts has a skill start with money that lacks its $, and names money or a duration in a refusal, in place of a pattern.
	PlainAmounts
	// Inbox has a run take letters, judge them by when they were sent, and record what became of them.
	// It also names the cap that stopped it, and leaves a note of its never-again effects if it fails.
	Inbox
	// TrueLabels keeps what a run's timers and records show in Temporal's UI in step with the run.
	TrueLabels
	// BilledCosts settles a model call at what its provider says that it charged.
	BilledCosts
	// ResultsWarn has a run record the warnings that come with results.
	ResultsWarn
	// RepliesFit sizes max_tokens to the model: with room to think, and within its window and its limit on output.
	RepliesFit
	// WholeEndings has a delegation go on after a blank ending or a call that was cut off, and make the calls beside task_complete.
	WholeEndings
	// BreakersReset enables a call that kept failing again, once it has succeeded or something has been changed.
	BreakersReset
	// MendedReplies reads a typed reply that is wrapped in a name, or has raw line breaks in its strings.
	MendedReplies
	// NoNeedlessCopies changes in place what is no longer shared, shares a slice's items, and finds a code point at once.
	NoNeedlessCopies
	// WideNumbers keeps the digits of a whole number in JSON that does not fit an int.
	WideNumbers
	// WholeCalls sends an MCP server the nulls that it takes, gives its results a content, and tells a tool when a model calls it.
	// It also leaves out a header that is null.
	WholeCalls
	// Library has the standard library's methods, orders lists, scales durations, lets 0 stand for no money or time, and gives the position of a fault in JSON.
	Library
	// Lenient gives Orchard 3.1's result for a float or text as an index or a count, a number as dollars, and an assignment through a missing map.
	Lenient
	// EmbeddingsCost counts embeddings as spend, within the caps.
	EmbeddingsCost
	// WholeRequests records each request whole in history, for those who follow a run without a replay.
	WholeRequests
	// BoundedPrompts tells a worker how many tokens a paid call's prompt can have, so that it reserves no more of a budget.
	BoundedPrompts

	ruleCount
)

// since has the first version that follows each rule.
var since = [ruleCount]Version{
	Always:              1,
	NoNeedlessCopies:    2,
	OwnWords:            2,
	SessionQueue:        2,
	ResetsRemember:      2,
	HandBacks:           2,
	RolloversStopClocks: 2,
	SmallSnapshots:      2,
	WritesEndFirst:      2,
	Files:               2,
	BoundedIntake:       2,
	PlainAmounts:        2,
	Inbox:               2,
	TrueLabels:          2,
	RepliesFit:          2,
	WholeEndings:        2,
	BreakersReset:       2,
	MendedReplies:       2,
	BilledCosts:         2,
	EmbeddingsCost:      2,
	BoundedPrompts:      2,
	ResultsWarn:         2,
	WideNumbers:         2,
	WholeCalls:          2,
	Library:             2,
	Lenient:             2,
	WholeRequests:       2,
}

// Has reports whether a run of this version follows the rule.
func (v Version) Has(rule Rule) bool { return v >= since[rule] }

// Valid reports whether any release, past or to come, could have written this version.
func (v Version) Valid() bool { return v >= 1 }

// Check gives a *TooNew if only a later release knows this version.
func (v Version) Check() error {
	if v > Newest {
		return &TooNew{What: "the run's machine", Version: int(v), Known: Newest}
	}
	return nil
}

// TooNew tells of something that a later release made. A worker that meets it leaves the work to another.
type TooNew struct {
	What           string
	Version, Known int
}

func (e *TooNew) Error() string {
	return fmt.Sprintf("%s has version %d, but this orch reads up to version %d: upgrade orch", e.What, e.Version, e.Known)
}
