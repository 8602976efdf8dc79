package runs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/history"
)

// The fates of a letter that has no receipt yet.
const (
	Sent effect.Fate = "sent" // no worker has read it
	Held effect.Fate = "held" // it is a message, and the run is at work with no delegation open
)

// Delivery is what is known of a letter.
type Delivery struct {
	Run         string
	Interrupted bool // as Summary.Interrupted
	Letter      effect.Letter
	Fate        effect.Fate
	Reason      string
	// Earlier is the answer that counts in this letter's place, if there is one.
	Earlier *effect.Answer

	execution string // the run's, just before the letter was sent
}

// Counting gives the answer that counts, of a letter that answers a request.
func (d *Delivery) Counting() effect.Answer {
	if d.Earlier != nil {
		return *d.Earlier
	}
	return answerOf(d.Letter)
}

// Post sends a letter as a signal, which needs no worker.
func (s *Service) Post(ctx context.Context, to *Inbox, letter effect.Letter) (*Delivery, error) {
	if !to.IsOld() {
		letter.Ref = rand.Text()
	}
	d := &Delivery{Run: to.ID, Interrupted: to.Interrupted, Letter: letter, Fate: Sent, execution: to.execution}
	err := s.Client.SignalWorkflow(ctx, to.ID, "", string(letter.Kind), letter)
	switch {
	case isNotFound(err):
		d.Fate, d.Reason = effect.Unused, "the run has just ended"
	case err != nil:
		return nil, fmt.Errorf("sending to run %s: %w", to.ID, err)
	}
	return d, nil
}

const (
	firstReceiptPoll   = 25 * time.Millisecond
	longestReceiptPoll = time.Second
)

// Await waits for a letter's first receipt while a worker serves the run, and until the deadline if that is set.
func (s *Service) Await(ctx context.Context, d *Delivery, deadline time.Time) error {
	for pause := firstReceiptPoll; d.Letter.Ref != "" && (d.Fate == Sent || d.Fate == Held); pause = min(2*pause, longestReceiptPoll) {
		if !deadline.IsZero() && time.Now().After(deadline) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		run, err := s.Describe(ctx, d.Run)
		if err != nil {
			return err
		}
		if err := s.track(ctx, d, run); err != nil {
			return err
		}
		if run.Interrupted || s.unserved(ctx, run) {
			return nil
		}
	}
	return nil
}

// Track brings a letter's fate up to date.
func (s *Service) Track(ctx context.Context, d *Delivery) error {
	run, err := s.Describe(ctx, d.Run)
	if err != nil || d.Letter.Ref == "" {
		return err
	}
	return s.track(ctx, d, run)
}

// track looks for the newest receipt, back over the rollovers since the letter was sent.
func (s *Service) track(ctx context.Context, d *Delivery, run *Run) error {
	for runID := run.execution; runID != ""; {
		m, err := s.loadMail(ctx, d.Run, runID)
		if err != nil {
			return err
		}
		s.replay(ctx, m)
		if m.stale != nil {
			return fmt.Errorf("replaying run %s: %w", d.Run, m.stale)
		}
		if receipt, ok := m.receipts[d.Letter.Ref]; ok {
			d.Fate, d.Reason = receipt.Fate, receipt.Reason
			break
		}
		if m.delivered[d.Letter.Ref] {
			d.Fate = Held
		}
		if runID == d.execution {
			break
		}
		runID = m.previous
	}
	if !run.State.Open() && (d.Fate == Sent || d.Fate == Held || d.Fate == effect.Kept) {
		d.Fate, d.Reason = effect.Unused, "the run ended first, as "+string(run.State)
	}
	return nil
}

// Rank finds out whether another answer came before one that was sent, and is not known to be used.
func (s *Service) Rank(ctx context.Context, d *Delivery) error {
	first, _, err := s.firstAnswer(ctx, d.Run, d.Letter.ID)
	if err != nil || first == nil {
		return err
	}
	if d.Fate == Sent { // A worker may have read it just now.
		if err := s.Track(ctx, d); err != nil {
			return err
		}
	}
	isOwn := first.ref == d.Letter.Ref
	if d.Letter.Ref == "" {
		isOwn = first.Answer == answerOf(d.Letter)
	}
	if d.Fate != effect.Used && (d.Fate != Sent || !isOwn) {
		d.lose(first.Answer)
	}
	return nil
}

func (d *Delivery) lose(to effect.Answer) {
	d.Fate, d.Reason, d.Earlier = effect.Unused, "the request was already answered", &to
}

// ErrNoRequest means that a run waits for no request of that ID, and none is on recent record.
var ErrNoRequest = errors.New("no open request")

// TooLate tells what became of the request that a letter would answer, which is not open. It sends nothing.
func (s *Service) TooLate(ctx context.Context, run *Run, letter effect.Letter) (*Delivery, error) {
	d := &Delivery{Run: run.ID, Interrupted: run.Interrupted, Letter: letter, Fate: effect.Unused, Reason: "it timed out or was canceled"}
	first, asked, err := s.firstAnswer(ctx, run.ID, letter.ID)
	switch {
	case err != nil:
		return nil, err
	case first != nil:
		d.lose(first.Answer)
	case asked:
	case run.State.Open():
		return nil, fmt.Errorf("run %s has %w %q; 'orch approvals' lists them", run.ID, ErrNoRequest, letter.ID)
	default:
		return nil, fmt.Errorf("run %s has %w %q; its status is %s", run.ID, ErrNoRequest, letter.ID, run.State)
	}
	return d, nil
}

// rolloversSearched keeps a mistyped request's ID from reading the whole of a very long run.
const rolloversSearched = 50

// firstAnswer searches history for a request, and for the answer that it took.
func (s *Service) firstAnswer(ctx context.Context, id, request string) (first *counting, asked bool, err error) {
	run, err := s.Describe(ctx, id)
	if err != nil {
		return nil, false, err
	}
	runID := run.execution
	for range rolloversSearched {
		m, err := s.loadMail(ctx, id, runID)
		if errors.Is(err, history.ErrNotFound) { // It has expired.
			break
		}
		if err != nil {
			return nil, false, err
		}
		if m.mayHaveAnswered(request) {
			s.replay(ctx, m)
			first = m.answerTo(request)
		}
		_, asked = m.deadlines[request]
		if first != nil || asked || m.previous == "" {
			break
		}
		runID = m.previous
	}
	return first, asked, nil
}

// mayHaveAnswered spares a replay of an execution to which no answer came.
func (m *mail) mayHaveAnswered(request string) bool {
	return m.updated || slices.ContainsFunc(m.signals, func(s signal) bool { return s.ID == request })
}
