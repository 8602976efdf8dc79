package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/triggers"
)

// DeployOptions vary a deploy. The zero value makes the program current and brings its schedule up to date.
type DeployOptions struct {
	IfNew      bool // a program that was deployed before stays as it is, so that an old host rolls nothing back
	NoTriggers bool // the schedule is left alone
	Synced     int  // the schedule is left alone if this version is the current one
}

// Deploy stores a program as its agent's current version. If only the schedule failed, it gives the version with the error.
func (s *Service) Deploy(ctx context.Context, p *Program, o DeployOptions) (current store.Deployment, changed bool, err error) {
	if err := s.Connect(ctx); err != nil {
		return store.Deployment{}, false, err
	}
	if o.IfNew {
		current, changed, err = deployIfNew(ctx, s.Node.Store, p)
	} else {
		current, changed, err = s.Node.Store.Deploy(ctx, p.Agent(), p.Encoded)
	}
	if err != nil {
		return store.Deployment{}, false, err
	}
	if !o.NoTriggers && current.Version != o.Synced {
		err = s.triggersOf(p.Agent()).Sync(ctx, s.Queue)
	}
	return current, changed, err
}

// deployIfNew knows a program that an earlier release deployed, though this one compiles it to other bytes.
func deployIfNew(ctx context.Context, st *store.Store, p *Program) (current store.Deployment, changed bool, err error) {
	deployed, err := st.Deployments(ctx)
	if err != nil {
		return current, false, err
	}
	for _, d := range slices.Backward(deployed) {
		if d.Agent != p.Agent() {
			continue
		}
		encoded, err := st.Program(ctx, d.Program)
		if err != nil {
			return current, false, err
		}
		if bytes.Equal(encoded, p.Encoded) || ir.UpgradesTo(encoded, p.Program) {
			return st.DeployIfNew(ctx, p.Agent(), encoded)
		}
	}
	return st.DeployIfNew(ctx, p.Agent(), p.Encoded)
}

// FleetWarning says what may keep the shared queue's workers from running a program that was just deployed.
// It is empty if nothing does, or if the server does not say in good time.
func (s *Service) FleetWarning(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	pollers, _ := s.Node.Pollers(ctx, s.Queue)
	return pollers.Warning()
}

// Rollback goes back to the agent's version before the current one.
func (s *Service) Rollback(ctx context.Context, agent string) (Version, error) {
	if _, err := s.current(ctx, agent); err != nil {
		return Version{}, err
	}
	d, err := s.Node.Store.Rollback(ctx, agent)
	if err != nil {
		return Version{}, err
	}
	if err := s.triggersOf(agent).Sync(ctx, s.Queue); err != nil {
		return Version{}, fmt.Errorf("%s is back at version %d, but its schedule is not: %w", agent, d.Version, err)
	}
	return s.Describe(ctx, d)
}

// ResetSpend forgets what the agent's triggers have spent, so that they go on.
func (s *Service) ResetSpend(ctx context.Context, agent string) (Version, error) {
	d, err := s.current(ctx, agent)
	if err != nil {
		return Version{}, err
	}
	if err := s.Node.Store.ResetTriggerSpend(ctx, time.Now(), agent); err != nil {
		return Version{}, err
	}
	if err := s.triggersOf(agent).SyncPause(ctx); err != nil {
		return Version{}, err
	}
	return s.Describe(ctx, d)
}

// Agents gives every deployed version of every agent.
func (s *Service) Agents(ctx context.Context) ([]Version, error) {
	versions := []Version{}
	if connected, err := s.ConnectExisting(ctx); !connected || s.Node.Store == nil {
		return versions, err
	}
	deployed, err := s.Node.Store.Deployments(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range deployed {
		v, err := s.Describe(ctx, d)
		if err != nil {
			return nil, err
		}
		versions = append(versions, v)
	}
	return versions, nil
}

// ErrUnknownAgent is in the error for an agent that is not deployed, and ErrNoAgents is too if none is.
var (
	ErrUnknownAgent = errors.New("unknown agent")
	ErrNoAgents     = errors.New("no agent is deployed")
)

// current gives an agent's current version, or says which agents there are.
func (s *Service) current(ctx context.Context, agent string) (store.Deployment, error) {
	var deployed []store.Deployment
	connected, err := s.ConnectExisting(ctx)
	if connected && s.Node.Store != nil {
		deployed, err = s.Node.Store.Agents(ctx)
	}
	if err != nil {
		return store.Deployment{}, err
	}
	var names []string
	for _, d := range deployed {
		if d.Agent == agent {
			return d, nil
		}
		names = append(names, d.Agent)
	}
	if names == nil {
		return store.Deployment{}, refuse(NotFound, "%w %q: %w", ErrUnknownAgent, agent, ErrNoAgents)
	}
	return store.Deployment{}, refuse(NotFound, "%w %q: the deployed agents are %s", ErrUnknownAgent, agent, strings.Join(names, ", "))
}

// Version is a deployment, in the shape that faces give as JSON.
type Version struct {
	Agent    string    `json:"agent"`
	Version  int       `json:"version"`
	Program  string    `json:"program"`
	Deployed time.Time `json:"deployed"`
	Current  bool      `json:"current"`

	Triggers *Triggers `json:"triggers,omitempty"` // of a current version that has any
	CapNote  string    `json:"-"`                  // set at the triggers' cap, even if this version has none
}

// Triggers tells what starts an agent's runs, and what they have spent.
type Triggers struct {
	Schedule string       `json:"schedule,omitempty"`
	Folder   string       `json:"folder,omitempty"`
	Spend    policy.Money `json:"spend"`
	MaxSpend policy.Money `json:"max_spend"`
	Note     string       `json:"note,omitempty"` // only at the cap
}

// Describe adds the standing of its triggers to a deployment that the service gave.
func (s *Service) Describe(ctx context.Context, d store.Deployment) (Version, error) {
	v := Version{Agent: d.Agent, Version: d.Version, Program: d.Program, Deployed: d.Deployed.UTC(), Current: d.Current}
	if !d.Current {
		return v, nil
	}
	standing, err := s.triggersOf(d.Agent).Standing(ctx)
	if err != nil {
		return v, err
	}
	if standing.Capped() {
		v.CapNote = standing.Note()
	}
	report := &Triggers{Spend: standing.Spend.Spent, MaxSpend: standing.Cap, Note: v.CapNote}
	if h := standing.Handler(ir.OnSchedule); h != nil {
		v.Triggers, report.Schedule = report, triggers.Timing(h)
	}
	if h := standing.Handler(ir.OnFile); h != nil {
		v.Triggers, report.Folder = report, h.Folder
	}
	return v, nil
}

func (s *Service) triggersOf(agent string) *triggers.Agent {
	return &triggers.Agent{Name: agent, Store: s.Node.Store, Client: s.Node.Client, Namespace: s.Node.Namespace}
}
