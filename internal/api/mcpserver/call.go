package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// state is what a call needs to go on in any process, once its client is back with a form.
// The client holds it meanwhile and may alter it, which gains nothing: each use of it is checked against the token.
type state struct {
	Run      string   `json:"run"`
	After    string   `json:"after,omitempty"` // the last event that progress has covered
	Progress int      `json:"progress,omitempty"`
	Forms    int      `json:"forms,omitempty"` // shown so far
	Notes    []string `json:"notes,omitempty"`
}

// call is one use of a tool. Whatever becomes of it, its run goes on.
type call struct {
	state
	request *mcp.CallToolRequest
	caller  *service.Caller

	known     []effect.Approval // the client has asked to wait although these are open
	answered  []string          // requests that the run's status may still show
	complaint string            // why the last form's content was refused
	dismissed bool              // no more forms are to be shown
	open      *openForm
}

func (c *call) perform(ctx context.Context, work func(context.Context, *call) (*mcp.CallToolResult, error)) (*mcp.CallToolResult, error) {
	if saved := c.request.Params.RequestState; saved != "" {
		if json.Unmarshal([]byte(saved), &c.state) != nil || c.Run == "" {
			return nil, badCall{errors.New("the requestState is not one that this server gave")}
		}
	}
	return work(ctx, c)
}

// attend stays with the run until it ends, it waits for what this client cannot give, or the time is up.
func (c *call) attend(ctx context.Context, timeUp <-chan time.Time) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := c.takeReturnedForm(ctx); err != nil {
		return nil, err
	}
	progress := c.watch(ctx)
	late := false
	for {
		run, err := c.caller.Run(ctx, c.Run, 0)
		if err != nil {
			return nil, err
		}
		run.Approvals = slices.DeleteFunc(slices.Clone(run.Approvals), func(a effect.Approval) bool { return slices.Contains(c.answered, a.ID) })
		c.withdrawStaleForm(run)
		if !run.State.Open() {
			return resultOf(run, c.Notes), nil
		}

		request, askable := c.nextRequest(run)
		switch {
		case c.open != nil:
		case askable && c.asksByReturning():
			return c.returnForm(request), nil
		case askable:
			c.showForm(ctx, request)
		case late || c.isStuck(run):
			return resultOf(run, c.Notes), nil
		}

		var replies <-chan formReply
		if c.open != nil {
			replies = c.open.reply
		}
		reply, err := progress.await(ctx, replies, timeUp)
		if errors.Is(err, errTimeUp) {
			late, err = true, nil
		}
		if reply != nil {
			err = c.takeShownForm(ctx, *reply)
		}
		if err != nil {
			return nil, err
		}
	}
}

// isStuck reports whether the run has a request of which the client must be told, since it gets no form for it.
func (c *call) isStuck(run *runs.Run) bool {
	return slices.ContainsFunc(run.Approvals, func(a effect.Approval) bool { return c.dismissed || !hasRequest(c.known, a.ID) })
}

func hasRequest(requests []effect.Approval, id string) bool {
	return slices.ContainsFunc(requests, func(a effect.Approval) bool { return a.ID == id })
}
