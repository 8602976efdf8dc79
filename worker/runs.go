package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// Request describes a run.
type Request struct {
	Agent   string
	Text    string          // the message, unless there is a Skill
	Skill   string          // a skill to call in place of the message handler
	Args    json.RawMessage // the skill's arguments, as an object
	Session string          // empty means a private one
	ID      string          // empty means a new one
	// WhenBusy is queue, steer or reject, for a Session that has an open turn. If that turn takes the Text, Start gives its ID.
	WhenBusy string
}

// Start starts a run and gives its ID. If a run has that ID already, it starts nothing, so it is safe to repeat.
// If the agent is deployed, it refuses a skill or arguments that would fail the run at once.
func (c *Client) Start(ctx context.Context, r Request) (id string, err error) {
	switch {
	case r.Agent == "":
		return "", errors.New("the request names no agent")
	case r.Skill == "" && len(r.Args) > 0, r.Skill != "" && r.Text != "":
		return "", errors.New("a request has either Text, or a Skill with its Args")
	case len(r.Args) > 0 && !json.Valid(r.Args):
		return "", errors.New("the request's Args are not JSON")
	}
	input := service.Input{Skill: r.Skill, JSON: r.Args}
	if r.Skill == "" {
		input.JSON, _ = json.Marshal(r.Text) // a string always encodes
	} else if len(r.Args) == 0 {
		input.JSON = json.RawMessage("{}")
	}
	id, err = c.service.StartByName(ctx, r.Agent, service.Request{ID: r.ID, Session: r.Session, Input: input, WhenBusy: r.WhenBusy})
	if err != nil && service.KindOf(err) != service.Exists {
		return "", err
	}
	return id, nil
}

// RunError tells how a run ended without a result.
type RunError struct {
	Status  string // failed, halted or canceled
	Kind    string // of the Orchard error, such as denied, if there was one
	Message string
}

func (e *RunError) Error() string {
	if e.Message == "" {
		return "the run ended as " + e.Status
	}
	return "the run ended as " + e.Status + ": " + e.Message
}

// Wait gives a run's result as JSON, or a *RunError if it ended without one. The run outlives the context.
func (c *Client) Wait(ctx context.Context, id string) (json.RawMessage, error) {
	run, err := c.service.Runs.Wait(ctx, id)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, err
	case run.State == runs.Completed:
		return run.Result, nil
	}
	return nil, &RunError{Status: string(run.State), Kind: run.ErrorKind, Message: *cmp.Or(run.Error, new(""))}
}

// Approval is a run's request for a person's consent or, if its Kind is ask, for a value.
type Approval struct {
	ID      string
	Kind    string    // such as approve, shell or unsafe
	Summary string    // what will run, or the question
	Until   time.Time // when it counts as denied
	Schema  string    // the JSON Schema of an ask's answer, or of the arguments that may be edited
	Warning string    // what the person must know first
}

// Approvals gives the requests that a run waits on now.
func (c *Client) Approvals(ctx context.Context, id string) ([]Approval, error) {
	run, err := c.service.Runs.Asking(ctx, id)
	if err != nil {
		return nil, err
	}
	var open []Approval
	for _, a := range run.Approvals {
		open = append(open, Approval{ID: a.ID, Kind: a.Kind, Summary: a.Summary, Until: time.UnixMilli(a.Until), Schema: string(a.Schema), Warning: a.Warning})
	}
	return open, nil
}

// Answer approves or denies a run's request in someone's name. The first answer counts: it is an error to contradict it.
func (c *Client) Answer(ctx context.Context, id, approvalID string, approve bool, by string) error {
	d, err := c.service.Send(ctx, id, service.Draft{Letter: effect.Letter{Kind: effect.ApprovalLetter, ID: approvalID, Approve: &approve, By: by}})
	if err != nil {
		return err
	}
	return service.Unused(d)
}
