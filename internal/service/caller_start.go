package service

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/runs"
)

// Offer is a deployed agent, as callers see it.
type Offer struct {
	Name          string       `json:"name"`
	Version       int          `json:"version"`
	Description   string       `json:"description,omitempty"` // of its message handler
	TakesMessages bool         `json:"takes_messages"`
	Skills        []SkillOffer `json:"skills"`
}

// SkillOffer is a skill that callers may start.
type SkillOffer struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Input       json.RawMessage `json:"input_schema"`
	Output      json.RawMessage `json:"output_schema"`
	Files       []string        `json:"file_parameters,omitempty"` // those that are given as uploads
}

// Agents gives the current version of each deployed agent.
func (c *Caller) Agents(ctx context.Context) ([]Offer, error) {
	if c.own != nil {
		return []Offer{c.own.forCallers().offer()}, nil
	}
	deployed, err := c.service.Node.Store.Agents(ctx)
	if err != nil {
		return nil, err
	}
	offers := []Offer{}
	for _, d := range deployed {
		p, err := storedProgram(ctx, c.service.Node.Store, runs.Origin{Program: d.Program})
		if err != nil {
			return nil, err
		}
		offer := p.forCallers().offer()
		offer.Version = d.Version
		offers = append(offers, offer)
	}
	return offers, nil
}

// forCallers gives the program without the skills that are not exposed.
func (p *Program) forCallers() *Program {
	exposed := *p
	exposed.exposedOnly = true
	return &exposed
}

func (p *Program) offer() Offer {
	offer := Offer{Name: p.Agent(), Skills: []SkillOffer{}}
	if handler := p.Agents[0].Handler(ir.OnMessage); handler != nil {
		offer.TakesMessages, offer.Description = true, p.Funcs[handler.Func].Description
	}
	for _, f := range p.Skills() {
		offer.Skills = append(offer.Skills, SkillOffer{
			Name: f.Name, Description: f.Description, Files: p.fileParameters(f),
			Input: typejson.OfInput(p.Program, f), Output: typejson.OfResult(p.Program, f.Result),
		})
	}
	return offer
}

// Order is a caller's request for a run. It has a Message or a Skill.
type Order struct {
	ID, Session, Tenant string
	WhenBusy            string // none means queue
	Message             *string
	Skill               string
	Args                json.RawMessage
	Files               []Upload
}

// Start starts a run of an agent's current version. It reports false, with the run that has the input,
// if the order's ID was taken or its message has steered an open turn.
func (c *Caller) Start(ctx context.Context, agent string, o Order) (run *runs.Run, started bool, err error) {
	request, err := c.requestOf(o)
	if err != nil {
		return nil, false, err
	}
	placed, err := c.place(ctx, agent, request, o)
	switch KindOf(err) {
	case Exists:
	case Invalid, NotFound: // A start that is repeated after a deploy must still find its run.
		if request.ID == "" {
			return nil, false, err
		}
		if _, lookErr := c.service.Runs.Describe(ctx, request.ID); lookErr != nil {
			return nil, false, err
		}
		placed.ID = request.ID
	default:
		if err != nil {
			return nil, false, c.showError(err)
		}
		started = placed.Steered == nil
	}
	if run, err = c.status(ctx, placed.ID); err != nil {
		return nil, false, err
	}
	if placed.Steered == nil && (run.Agent != agent || run.Skill != o.Skill) {
		return nil, false, refuse(Conflict, "the ID %q belongs to a run of another agent or skill, so nothing was started", run.ID)
	}
	return run, started, nil
}

// requestOf checks what does not depend on the agent. The request has full names, and no input yet.
func (c *Caller) requestOf(o Order) (r Request, err error) {
	switch {
	case (o.Message == nil) == (o.Skill == ""):
		return r, refuse(Invalid, "give a message or a skill, and not both")
	case o.Message != nil && len(o.Args) > 0 && string(o.Args) != "null":
		return r, refuse(Invalid, "args go with a skill, and not with a message")
	case o.Message != nil && len(o.Files) > 0:
		return r, refuse(Invalid, "files go with a skill that has a parameter of the type file or list<file>, and not with a message")
	case o.ID == "." || o.ID == "..": // Browsers and fetch resolve these in a path, even when they are escaped.
		return r, refuse(Invalid, "a run's ID cannot be %q, since no URL could name it", o.ID)
	}
	if r.Tenant, err = c.actingFor(o.Tenant); err != nil {
		return r, err
	}
	// A backend may pass on names that its users chose, and those must not lead into a tenant.
	if r.Tenant == "" && contract.TenantOf(o.ID)+contract.TenantOf(o.Session) != "" {
		return r, refuse(Invalid, "an ID or a session that begins with @NAME: is a tenant's; name that tenant too")
	}
	if r.ID, err = FullName("the run's ID", r.Tenant, o.ID); err != nil {
		return r, err
	}
	r.Session, r.By = o.Session, c.Name
	if r.WhenBusy = cmp.Or(o.WhenBusy, string(contract.Queue)); r.Session == "" && r.WhenBusy == string(contract.Queue) {
		r.WhenBusy = ""
	}
	return r, CheckWhenBusy("when_busy", r.WhenBusy, r.Session, o.Skill != "")
}

func (c *Caller) place(ctx context.Context, agent string, request Request, o Order) (Placed, error) {
	p, err := c.program(ctx, agent)
	if err != nil {
		return Placed{}, err
	}
	p = p.forCallers()
	if o.Message != nil {
		request.Input, err = p.Message(*o.Message)
	} else {
		request.Input, err = c.service.callWithUploads(ctx, p, request.Tenant, o.Skill, o.Args, o.Files)
	}
	if err != nil {
		return Placed{}, err
	}
	return c.service.Start(ctx, p, request)
}
