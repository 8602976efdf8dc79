package service

import (
	"context"
	"errors"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/move"
)

// MoveRequest says how a run is to go on from its recorded results. The zero value retries it as it is.
type MoveRequest struct {
	To     *Program // nil means the run's own, unless Latest is set
	Latest bool     // the agent's current version
	At     int      // the first step to do again; none means what stopped the run
	Force  bool
}

// Outcome is how far a move has come.
type Outcome string

// The outcomes. A retry that was followed to its end has the run's state instead.
const (
	Possible Outcome = "possible" // it is planned, and nothing has been done
	Refused  Outcome = "refused"
	Started  Outcome = "started" // the retry is under way
	Pending  Outcome = "pending" // the run has been asked to upgrade, and will by itself
	Moved    Outcome = "moved"
)

// Move is a retry or an upgrade of one run, in the shape that faces give as JSON.
type Move struct {
	ID           string  `json:"id"`
	Outcome      Outcome `json:"outcome"`
	Reason       string  `json:"reason,omitempty"`
	Forcible     bool    `json:"forcible,omitempty"` // MoveRequest.Force would overrule the refusal
	*move.Report         // nil if there is no plan

	run   *runs.Run
	to    *Program // nil means the run's own
	asked contract.Move
}

// Refuse notes why the move is not made.
func (m *Move) Refuse(reason string) { m.Outcome, m.Reason = Refused, reason }

// Run is the run as the plan found it, or nil if the server no longer has it.
func (m *Move) Run() *runs.Run { return m.run }

// plan works a move out offline. unfit says why a run in some state cannot make this sort of move, if it cannot.
func (s *Service) plan(ctx context.Context, id string, r MoveRequest, unfit func(runs.State) string) (m *Move, err error) {
	if id, err = s.FindRun(ctx, id); err != nil {
		return nil, err
	}
	m = &Move{ID: id, Outcome: Possible, asked: contract.Move{At: r.At, Force: r.Force}}
	m.run, err = s.Runs.Describe(ctx, id)
	if errors.Is(err, runs.ErrNotFound) && s.onceHad(ctx, id) {
		m.Refuse("its history has expired or was deleted, and its results with it")
		return m, nil
	}
	if err != nil {
		return nil, err
	}
	if reason := unfit(m.run.State); reason != "" {
		m.Refuse(reason)
		return m, nil
	}
	if s.Node.Store == nil {
		return nil, errors.New("this needs the run's store: set ORCH_STORE or ORCH_HOME as its worker has them")
	}
	if m.to, err = s.target(ctx, m.run, r); err != nil {
		return nil, err
	}
	var code *ir.Program
	if m.to != nil {
		code = m.to.Program
	}
	report, err := move.Preview(ctx, s.Runs.History(), s.Node.Store, id, code, m.asked)
	if refused, ok := errors.AsType[*move.Refusal](err); ok {
		m.Refuse(refused.Reason)
		m.Forcible = refused.Forcible
		return m, nil
	}
	if err != nil {
		return nil, err
	}
	m.Report = &report
	return m, nil
}

// onceHad reports whether the store knows a run by this ID. In doubt it says no.
func (s *Service) onceHad(ctx context.Context, id string) bool {
	if s.Node.Store == nil {
		return false
	}
	had, _ := s.Node.Store.HasRun(ctx, id)
	return had
}

// target gives the program that a run is to move to, or nil if it keeps its own.
func (s *Service) target(ctx context.Context, run *runs.Run, r MoveRequest) (*Program, error) {
	switch {
	case r.Latest:
		return s.Deployed(ctx, run.Agent)
	case r.To != nil && r.To.Agent() != run.Agent:
		return nil, refuse(Invalid, "run %s is of the agent %s, but %s has %s", run.ID, run.Agent, r.To.File, r.To.Agent())
	}
	return r.To, nil
}

// storeTarget puts the program where the run's worker will look for it, and gives what to ask of the run.
func (s *Service) storeTarget(ctx context.Context, m *Move) (asked contract.Move, err error) {
	asked = m.asked
	if m.to != nil {
		asked.To, err = s.Node.Store.PutProgram(ctx, m.to.Encoded)
	}
	return asked, err
}
