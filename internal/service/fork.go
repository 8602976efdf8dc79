package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/fork"
	"github.com/orchard/orchard/internal/store"
)

// ForkRequest describes a run that goes on from one step of another.
type ForkRequest struct {
	Original string
	Step     int
	Result   json.RawMessage // nil means that the step is done again
	ID       string          // none means a new one
	// SameQueue leaves the fork to the workers of the original's task queue.
	SameQueue bool
}

// ErrPrivateQueue is in the error for a fork on the queue of a run that had it to itself.
var ErrPrivateQueue = errors.New("it ran in a process of its own, on a queue that no worker serves")

// Fork is a run for an Attendant to start or, if it has a Queue, for StartFork.
type Fork struct {
	Program *Program
	Request runs.Request
	Queue   string
	Warning string // about the given result
	Moved   bool   // the original ran on a worker, so the fork's tools run in the current folder
}

// Fork prepares a fork, and gives it a copy of the original's session.
func (s *Service) Fork(ctx context.Context, r ForkRequest) (f Fork, err error) {
	if r.Original, err = s.FindRun(ctx, r.Original); err != nil {
		return f, err
	}
	original, err := s.Runs.Describe(ctx, r.Original)
	if err != nil {
		return f, err
	}
	if r.SameQueue && original.OnPrivateQueue() {
		return f, refuse(Invalid, "a fork cannot share the queue of run %s: %w", r.Original, ErrPrivateQueue)
	}
	// A fork of a tenant's run is that tenant's, to be billed and erased with it.
	tenant := cmp.Or(contract.TenantOf(r.Original), contract.TenantOf(r.ID))
	r.ID = tenant.Full(r.ID)
	if err := s.checkFreeID(ctx, r.ID); err != nil {
		return f, err
	}
	point, err := fork.At(s.Runs.History().Follow(ctx, r.Original), r.Step)
	if err == nil && r.Result != nil {
		f.Warning, err = point.Replace(r.Result)
	}
	if errors.Is(err, fork.ErrBadStep) {
		return f, refusal{err, Invalid}
	}
	if err != nil {
		return f, err
	}
	origin := original.Origin
	origin.Program = point.Pinned.Program
	if r.SameQueue {
		f.Queue = original.Queue
		// A worker of an earlier release may take this run, and would ask whatever it is told.
		point.NothingToRepeat = point.NothingToRepeat && point.Pinned.Machine == rules.Newest
	} else {
		f.Moved = origin.Folder == ""
		if origin.Folder, err = ExistingFolder(cmp.Or(origin.Folder, ".")); err != nil {
			return f, err
		}
	}
	if s.Node.Store == nil {
		return f, errors.New("a fork needs the run's store: set ORCH_STORE or ORCH_HOME as its worker has them")
	}
	if f.Program, err = storedProgram(ctx, s.Node.Store, origin); err != nil {
		return f, err
	}
	if !r.SameQueue {
		if err := f.Program.CheckSecrets(); err != nil {
			return f, err
		}
	}
	f.Request = runs.Request{
		ID:      cmp.Or(r.ID, tenant.Full(runs.NewID(original.Agent))),
		Agent:   original.Agent,
		Skill:   original.Skill,
		Options: contract.Options{Session: tenant.Full(runs.NewID("fork")), Program: origin.Program, Attended: !r.SameQueue},
		Folder:  origin.Folder,
		File:    origin.File,
		Fork:    &point.Fork,
	}
	// A fork is sent no input, but its memo shows the original's.
	s.Runs.AddWholeInput(ctx, &original.Summary)
	if f.Request.Input, err = json.Marshal(original.Input); err != nil {
		return f, err
	}
	if err := s.copySession(ctx, f.Program, point, f.Request); err != nil {
		return f, err
	}
	return f, s.Node.Store.Inherit(ctx, r.Original, f.Request.ID)
}

// StartFork starts a fork that was prepared for its original's queue.
func (s *Service) StartFork(ctx context.Context, f Fork) error {
	return s.Runs.StartOn(ctx, f.Queue, f.Request)
}

func (s *Service) checkFreeID(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	if err := CheckName("the fork's ID", id); err != nil {
		return err
	}
	if _, err := s.Runs.Describe(ctx, id); err == nil {
		return refuse(Exists, "there is a run %s already", id)
	}
	return nil
}

func (s *Service) copySession(ctx context.Context, p *Program, point *fork.Point, to runs.Request) error {
	from, err := point.Session()
	if err != nil {
		return err
	}
	if err := s.Node.Store.AddMember(ctx, store.Member{Run: to.ID, Session: to.Options.Session, Origin: from}); err != nil {
		return err
	}
	var memories []string
	for _, agent := range p.Agents {
		memories = append(memories, agent.Memory.Name)
	}
	slices.Sort(memories)
	for _, memory := range slices.Compact(memories) {
		if err := s.Node.Store.CopySession(ctx, store.Scope{Memory: memory, Session: from}, to.Options.Session); err != nil {
			return err
		}
	}
	return nil
}
