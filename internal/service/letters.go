package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// receiptPatience bounds the wait for a worker to read a letter.
const receiptPatience = 5 * time.Second

// Draft is a letter to send. Where a person has typed its Value or its Set, the run's schemas decide how those are read.
type Draft struct {
	effect.Letter
	Typed *string  // in place of Value
	Edits []string // in place of Set, each as name=value
}

// Check finds what is wrong with a draft whatever run it goes to.
func (d Draft) Check() error {
	var problems []error
	if d.IsAnswer() {
		problems = append(problems, CheckName("the request's ID", d.ID))
	} else if d.ID != "" {
		problems = append(problems, CheckName("the ID", d.ID))
	}
	if d.Kind == effect.EventLetter {
		problems = append(problems, CheckName("the event's name", d.Name))
	}
	if d.Kind == effect.SteerLetter && strings.TrimSpace(d.Text) == "" {
		problems = append(problems, refuse(Invalid, "the message is empty"))
	}
	texts := append([]string{d.Text, d.Reason, string(d.Value), string(d.Set)}, d.Edits...)
	if d.Typed != nil {
		texts = append(texts, *d.Typed)
	}
	if !utf8.ValidString(strings.Join(texts, " ")) {
		problems = append(problems, refuse(Invalid, "the text is not valid UTF-8"))
	}
	_, err := splitEdits(d.Edits)
	return errors.Join(append(problems, err)...)
}

// Send checks a letter against its run, sends it, and waits a while for its receipt if a worker is there.
// A letter that the run would refuse is an error, and is not sent. One that is late, or loses a race, is a Delivery that is unused.
func (s *Service) Send(ctx context.Context, id string, draft Draft) (*runs.Delivery, error) {
	if err := draft.Check(); err != nil {
		return nil, err
	}
	inbox, err := s.Runs.Inbox(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.send(ctx, inbox, draft, receiptPatience)
}

// send waits for as long as a worker is there, if its patience is zero.
func (s *Service) send(ctx context.Context, inbox *runs.Inbox, draft Draft, patience time.Duration) (*runs.Delivery, error) {
	answers := draft.IsAnswer()
	request := slices.IndexFunc(inbox.Approvals, func(a effect.Approval) bool { return a.ID == draft.ID })
	letter, err := draft.letterFor(inbox)
	switch {
	case err != nil:
		return nil, err
	case answers && request < 0:
		return s.Runs.TooLate(ctx, inbox.Run, letter)
	case !inbox.State.Open():
		return nil, refuse(Conflict, "run %s has ended, as %s", inbox.ID, inbox.State)
	}
	if err := checkLetter(inbox, letter); err != nil {
		return nil, err
	}
	d, err := s.Runs.Post(ctx, inbox, letter)
	if err != nil {
		return nil, err
	}
	// The server keeps a signal out of history while a workflow task is under way, so only this clock can tell that it was late.
	late := answers && time.Now().UnixMilli() >= inbox.Approvals[request].Until
	var deadline time.Time
	if patience > 0 {
		deadline = time.Now().Add(patience)
	}
	err = s.Runs.Await(ctx, d, deadline)
	if err == nil && answers && d.Fate != effect.Used {
		err = s.Runs.Rank(ctx, d)
	}
	if err != nil {
		return nil, fmt.Errorf("it was sent, but what became of it is not known: %w", err)
	}
	if late && d.Fate == runs.Sent {
		d.Fate, d.Reason = effect.Unused, "it timed out or was canceled"
	}
	return d, nil
}

func checkLetter(inbox *runs.Inbox, letter effect.Letter) error {
	const refSize = 64 // what Post adds
	encoded, err := json.Marshal(letter)
	switch {
	case err != nil:
		return refuse(Invalid, "the value is not JSON")
	case len(encoded)+refSize > effect.MaxLetterBytes:
		return refuse(Invalid, "what is sent to a run may have at most %d MiB", effect.MaxLetterBytes>>20)
	}
	err = inbox.Check(letter)
	if err == nil && inbox.IsOld() && letter.Set != "" { // It would run what was proposed.
		err = errors.New("it began under a release that takes no edits; see 'orch upgrade'")
	}
	if err == nil {
		return nil
	}
	kind := Invalid
	if inbox.IsOld() || letter.Kind == effect.SteerLetter || letter.Kind == effect.StopLetter {
		kind = Conflict
	}
	return refuse(kind, "nothing was sent to run %s: %w", inbox.ID, err)
}

// Unused gives an error of the kind Conflict for a letter that had no effect, unless an earlier answer said the very same.
func Unused(d *runs.Delivery) error {
	switch letter, earlier := d.Letter, d.Earlier; {
	case d.Fate != effect.Unused:
		return nil
	case earlier == nil && letter.IsAnswer():
		return refuse(Conflict, "request %s of run %s can no longer be answered: %s", letter.ID, d.Run, d.Reason)
	case earlier == nil:
		return refuse(Conflict, "run %s did not use it: %s", d.Run, d.Reason)
	case letter.Approve != nil && earlier.Approve != *letter.Approve:
		return refuse(Conflict, "request %s of run %s was already answered the other way", letter.ID, d.Run)
	case !sentAlike(earlier.Set, letter.Set) || !sentAlike(earlier.Value, letter.Value):
		return refuse(Conflict, "request %s of run %s was already answered", letter.ID, d.Run)
	}
	return nil
}

// sentAlike compares two texts as a signal carries them, which is without spaces and with <, > and & escaped.
func sentAlike(a, b effect.JSON) bool {
	sentA, errA := json.Marshal(a)
	sentB, errB := json.Marshal(b)
	return errA == nil && errB == nil && string(sentA) == string(sentB)
}
