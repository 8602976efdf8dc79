package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/runs/history"
)

// mail is what one execution's history says of its letters and requests.
type mail struct {
	execution *history.Execution
	previous  string           // the execution that it continues
	readUpTo  int64            // the last event that a worker has acted on
	signals   []signal         // in the order in which the run reads them
	updated   bool             // it has taken an Update
	deadlines map[string]int64 // of the requests that it has had open
	stale     error            // why it cannot be replayed

	// A replay gives the rest. The first two are nil until the run has a machine.
	standing  *contract.Standing
	progress  *contract.Progress
	openCalls func(now int64) []effect.Record
	answers   map[string]effect.Answer
	receipts  map[string]effect.Receipt // the newest for each Ref
	delivered map[string]bool           // by Ref
}

// signal is a letter as history has it.
type signal struct {
	effect.Letter
	event int64
	sent  int64 // Unix milliseconds
}

// loadMail reads an execution, and does not yet replay it.
func (s *Service) loadMail(ctx context.Context, id, runID string) (*mail, error) {
	execution, err := s.History().Load(ctx, id, runID)
	if execution == nil {
		return nil, err
	}
	m := &mail{
		execution: execution, previous: execution.Started().GetContinuedExecutionRunId(), stale: err,
		deadlines: map[string]int64{}, answers: map[string]effect.Answer{}, receipts: map[string]effect.Receipt{}, delivered: map[string]bool{},
	}
	m.noteRequests(execution.Started().GetMemo())
	for _, event := range execution.Events {
		m.noteRequests(event.GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo())
		m.readUpTo = max(m.readUpTo, event.GetWorkflowTaskCompletedEventAttributes().GetStartedEventId())
		m.updated = m.updated || event.GetWorkflowExecutionUpdateAcceptedEventAttributes() != nil
		if letter, ok := answerIn(event); ok {
			m.signals = append(m.signals, signal{letter, event.GetEventId(), event.GetEventTime().AsTime().UnixMilli()})
		}
	}
	kinds := effect.LetterKinds()
	slices.SortStableFunc(m.signals, func(a, b signal) int { return cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)) })
	return m, nil
}

func (m *mail) noteRequests(memo *commonpb.Memo) {
	var requests []effect.Approval
	_ = converter.GetDefaultDataConverter().FromPayload(memo.GetFields()[contract.MemoApprovals], &requests) // Most events have none.
	for _, request := range requests {
		m.deadlines[request.ID] = request.Until
	}
}

// answerIn reports false unless the event is a signal that may answer a request.
func answerIn(event *historypb.HistoryEvent) (letter effect.Letter, ok bool) {
	signaled := event.GetWorkflowExecutionSignaledEventAttributes()
	letter.Kind = effect.LetterKind(signaled.GetSignalName())
	var data json.RawMessage
	if !letter.IsAnswer() || converter.GetDefaultDataConverter().FromPayloads(signaled.GetInput(), &data) != nil {
		return letter, false
	}
	letter = effect.ReadLetter(letter.Kind, data)
	return letter, letter.Fault == ""
}

// replay finds where the run stands. If no worker has begun the execution, that is where the one before it ended.
func (s *Service) replay(ctx context.Context, m *mail) {
	execution := m.execution
	if m.stale == nil && m.readUpTo == 0 && m.previous != "" && execution.Resumed() {
		execution, m.stale = s.History().Load(ctx, execution.Workflow, m.previous)
	}
	if m.stale != nil {
		return
	}
	m.stale = execution.Replay(contract.Hooks{
		Stands:    func(standing contract.Standing) { m.standing = &standing },
		Paused:    func(_ string, progress contract.Progress) { m.progress = &progress },
		Delivered: func(_ int64, letter effect.Letter) { m.delivered[letter.Ref] = true },
		Issued:    m.noteIssue,
		Resolved: func(_ int64, given contract.Given) {
			if answer := given.Result.Answer; answer != nil {
				m.answers[answer.ID] = *answer
			}
		},
	})
	if m.stale != nil {
		m.standing, m.progress, m.openCalls = nil, nil, nil
	}
}

func (m *mail) noteIssue(issue contract.Issue) {
	m.openCalls = issue.Open
	for _, receipt := range issue.Receipts {
		m.receipts[receipt.Ref] = receipt
	}
	for _, e := range issue.Effects {
		if e.Approval != nil {
			m.deadlines[e.Approval.ID] = e.Approval.Until
		}
	}
}

// check tells why the run would not use a letter. Without a replay, it passes only what every version of a run takes.
func (m *mail) check(letter effect.Letter) error {
	plain := letter.Kind == effect.ApprovalLetter && letter.Approve != nil && letter.Set == "" && letter.Reason == ""
	switch {
	case m.standing != nil:
		return m.standing.Check(letter)
	case m.stale != nil && !plain:
		return fmt.Errorf("%w: %w", ErrUnchecked, m.stale)
	}
	return nil
}

// ErrUnchecked is in the error for a letter to a run that this process cannot replay.
var ErrUnchecked = errors.New("it cannot be checked, as the run's history could not be replayed")

// counting is the answer that a request has taken, or will take once a worker reads it.
type counting struct {
	effect.Answer
	ref string // known only while it is unread
}

// answerTo gives nil if the request has no answer. A signal that the run refuses is none.
func (m *mail) answerTo(request string) *counting {
	if answer, ok := m.answers[request]; ok {
		return &counting{Answer: answer}
	}
	for _, s := range m.signals {
		if m.isRelease1() { // It skips the fields that it does not know.
			s.Set, s.Reason = "", ""
		}
		undecided := m.stale != nil || s.event > m.readUpTo && !m.execution.EndsRun()
		if undecided && s.ID == request && s.sent < m.deadlines[request] && m.check(s.Letter) == nil {
			return &counting{answerOf(s.Letter), s.Ref}
		}
	}
	return nil
}

func (m *mail) isRelease1() bool {
	return m.standing != nil && !m.standing.Pinned.Machine.Has(rules.Inbox)
}

func answerOf(letter effect.Letter) effect.Answer {
	approves := letter.Kind == effect.AnswerLetter || letter.Approve != nil && *letter.Approve
	return effect.Answer{ID: letter.ID, Approve: approves, By: letter.By, Reason: letter.Reason, Set: letter.Set, Value: letter.Value}
}

func (m *mail) unanswered(requests []effect.Approval) []effect.Approval {
	now := time.Now().UnixMilli()
	return slices.DeleteFunc(slices.Clone(requests), func(a effect.Approval) bool { return a.Until <= now || m.answerTo(a.ID) != nil })
}

// Inbox is a run as a sender finds it. Its Approvals are the requests that can still be answered.
type Inbox struct {
	*Run
	mail *mail // nil if the run has ended
}

// Inbox replays a run, and so needs no worker.
func (s *Service) Inbox(ctx context.Context, id string) (*Inbox, error) {
	run, err := s.Describe(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.inboxOf(ctx, run)
}

func (s *Service) inboxOf(ctx context.Context, run *Run) (*Inbox, error) {
	if !run.State.Open() {
		return &Inbox{Run: run}, nil
	}
	m, err := s.loadMail(ctx, run.ID, run.execution)
	if err != nil {
		return nil, err
	}
	s.replay(ctx, m)
	if m.stale != nil {
		run.Stale = m.stale.Error()
	}
	if m.progress != nil {
		run.setProgress(m.progress)
	}
	run.Approvals = m.unanswered(run.Approvals)
	return &Inbox{run, m}, nil
}

// Check tells why an open run would not use a letter. A run that has not begun checks its letters when it does.
func (b *Inbox) Check(letter effect.Letter) error { return b.mail.check(letter) }

// IsOld reports whether an open run is not known to give receipts, or to read more of an approval than yes or no.
func (b *Inbox) IsOld() bool {
	return b.mail.stale != nil || b.mail.isRelease1()
}

// Program gives an open run's IR, or nil if it has pinned none yet.
func (b *Inbox) Program() []byte {
	if b.mail.standing == nil {
		return nil
	}
	return b.mail.standing.Pinned.IR
}

// Delegating reports whether an open run has a delegation open.
func (b *Inbox) Delegating() bool {
	isDelegation := func(call effect.Record) bool { return call.Kind == "delegate" }
	return b.mail.openCalls != nil && slices.ContainsFunc(b.mail.openCalls(time.Now().UnixMilli()), isDelegation)
}
