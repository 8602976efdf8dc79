package service

import (
	"cmp"
	"context"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
)

// Request describes a run to start.
type Request struct {
	ID             string          // none means a new one
	Session        string          // none means a private one
	Tenant         contract.Tenant // whose the run and its session are
	By             string          // the sender, if the message steers an open turn
	Input          Input
	WhenBusy       string // queue, steer or reject; none means to wait only if the agent has state
	RolloverEvents int    // none means the default
}

func (r Request) forProgram(p *Program) (runs.Request, error) {
	id, err := FullName("the run's ID", r.Tenant, r.ID)
	if err != nil {
		return runs.Request{}, err
	}
	session, err := FullName("the session's name", r.Tenant, r.Session)
	if err != nil {
		return runs.Request{}, err
	}
	request := runs.Request{
		ID:      id,
		Tenant:  r.Tenant,
		By:      r.By,
		Agent:   p.Agent(),
		Skill:   r.Input.Skill,
		Input:   r.Input.JSON,
		Options: contract.Options{Session: session, Program: p.hash, RolloverEvents: r.RolloverEvents},
		Folder:  p.Folder,
		File:    p.File,
	}
	return withWhenBusy(request, r.WhenBusy), nil
}

// Deployed gives the program of an agent's current version.
func (s *Service) Deployed(ctx context.Context, agent string) (*Program, error) {
	d, err := s.current(ctx, agent)
	if err != nil {
		return nil, err
	}
	return storedProgram(ctx, s.Node.Store, runs.Origin{Program: d.Program})
}

// Start starts a run on the shared queue, of the version that Deployed gave and that the input was checked against,
// whatever is deployed meanwhile. If the ID is taken, it gives the ID with an error of the kind Exists.
func (s *Service) Start(ctx context.Context, deployed *Program, r Request) (Placed, error) {
	request, err := r.forProgram(deployed)
	if err != nil {
		return Placed{}, err
	}
	if err := s.storeFiles(ctx, &request, r.Input); err != nil {
		return Placed{}, err
	}
	return s.startShared(ctx, request, r.Session != "")
}

// Placed names the run that has a request's input.
type Placed struct {
	ID      string
	Steered *runs.Delivery // set if that is an open turn which was given the message, so that nothing was started
}

// startShared can return only once the server lists the run, so that the session's next starter finds it busy.
func (s *Service) startShared(ctx context.Context, request runs.Request, untilListed bool) (Placed, error) {
	steered, err := s.MeetOpenTurn(ctx, request)
	if err != nil {
		return Placed{}, err
	}
	if steered != nil {
		return Placed{steered.Run, steered}, nil
	}
	request.EnsureID()
	err = s.Runs.StartOn(ctx, s.Queue, request)
	if err == nil && untilListed {
		s.Runs.AwaitListing(ctx, request.ID)
	}
	return Placed{ID: request.ID}, err
}

// StartByName starts the version of an agent that is current when a worker takes the run, so the agent may be deployed later.
// If it is deployed now, input that would fail the run at once is refused. A taken ID is as for Start.
func (s *Service) StartByName(ctx context.Context, agent string, r Request) (id string, err error) {
	if err := CheckWhenBusy("WhenBusy", r.WhenBusy, r.Session, r.Input.Skill != ""); err != nil {
		return "", err
	}
	id = cmp.Or(r.ID, runs.NewID(agent))
	if misfit := s.misfit(ctx, agent, r.Input); misfit != nil {
		// A start that is repeated after a deploy must still find its run.
		if _, err := s.Runs.Describe(ctx, id); err != nil {
			return "", misfit
		}
	}
	request := runs.Request{ID: id, Agent: agent, Skill: r.Input.Skill, Input: r.Input.JSON, Options: contract.Options{Session: r.Session}}
	started, err := s.startShared(ctx, withWhenBusy(request, r.WhenBusy), r.WhenBusy != "")
	return started.ID, err
}

// misfit gives nil where this process cannot tell, and leaves the check to the run.
func (s *Service) misfit(ctx context.Context, agent string, input Input) error {
	p, err := s.Deployed(ctx, agent)
	if err != nil {
		return nil
	}
	if input.Skill == "" {
		return p.CheckHandler()
	}
	_, err = p.Call(input.Skill, input.JSON)
	return err
}

// Prepare stores a loaded program, and describes a run of it for an Attendant to start.
func (s *Service) Prepare(ctx context.Context, p *Program, r Request) (runs.Request, error) {
	request, err := r.forProgram(p)
	if err != nil {
		return request, err
	}
	if err := p.checkRunnable(); err != nil {
		return request, err
	}
	if err := s.Connect(ctx); err != nil {
		return request, err
	}
	if err := s.storeFiles(ctx, &request, r.Input); err != nil {
		return request, err
	}
	request.Options.Attended = true
	request.Options.Program, err = s.Node.Store.PutProgram(ctx, p.Encoded)
	return request, err
}
