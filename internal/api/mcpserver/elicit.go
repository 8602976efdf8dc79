package mcpserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// maxForms is below the ten rounds after which the SDKs' clients fail a call, and so would lose its run's ID.
// In a session, where a form costs no round, it bounds only the tries at one request.
const maxForms = 8

// withdrawalGrace keeps a call's stream open for the word that a form is withdrawn, which the SDK sends in the background.
const withdrawalGrace = 250 * time.Millisecond

// openForm is a form that a client with a session is showing.
type openForm struct {
	request  effect.Approval
	reply    chan formReply
	withdraw context.CancelFunc
}

type formReply struct {
	result *mcp.ElicitResult
	err    error
}

// showsForms is true also of a client that names no mode, as those did that knew only forms.
func showsForms(client *mcp.ClientCapabilities) bool {
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil)
}

func (c *call) asksByReturning() bool { return c.request.ProtocolVersion() >= statelessVersion }

// nextRequest gives the first request that this client's person may answer.
func (c *call) nextRequest(run *runs.Run) (effect.Approval, bool) {
	// A stale run's summaries may be cut short, and nobody should approve what they have not seen whole.
	if c.dismissed || c.Forms >= maxForms || run.Stale != "" || !showsForms(c.request.ClientCapabilities()) {
		return effect.Approval{}, false
	}
	for _, request := range run.Approvals {
		if request.Kind == effect.AskKind || c.caller.May(service.ApproveRole) {
			return request, true
		}
	}
	return effect.Approval{}, false
}

func (c *call) nextForm(request effect.Approval) *mcp.ElicitParams {
	params := formOf(request).params(c.Run, c.complaint)
	c.Forms++
	c.complaint = ""
	return params
}

// formKey ties a reply to the very request that the person saw.
func formKey(request effect.Approval) string {
	hash := sha256.Sum256(encode([]string{request.Kind, request.Summary, string(request.Schema)}))
	return fmt.Sprintf("%s-%x", request.ID, hash[:8])
}

// returnForm ends this round of the call. The client shows the form, and calls again with the reply and the state.
func (c *call) returnForm(request effect.Approval) *mcp.CallToolResult {
	form := c.nextForm(request)
	return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{formKey(request): form}, RequestState: string(encode(c.state))}
}

func (c *call) takeReturnedForm(ctx context.Context) error {
	replies := c.request.Params.InputResponses
	if len(replies) == 0 || c.request.Params.RequestState == "" {
		return nil
	}
	run, err := c.caller.Run(ctx, c.Run, 0)
	if err != nil {
		return err
	}
	for _, request := range run.Approvals {
		if result, ok := replies[formKey(request)].(*mcp.ElicitResult); ok {
			return c.takeReply(ctx, request, result)
		}
	}
	for _, reply := range replies {
		if result, ok := reply.(*mcp.ElicitResult); ok && result.Action != "cancel" {
			c.Notes = append(c.Notes, "An answer in a form did not count: its request had been answered elsewhere, or had ended.")
			break
		}
	}
	return nil
}

func (c *call) showForm(ctx context.Context, request effect.Approval) {
	ctx, withdraw := context.WithCancel(ctx)
	form := &openForm{request, make(chan formReply, 1), withdraw}
	params := c.nextForm(request)
	go func() {
		defer withdraw()
		result, err := c.request.Session.Elicit(ctx, params)
		form.reply <- formReply{result, err}
	}()
	c.open = form
}

// withdrawStaleForm takes back a form whose request was answered elsewhere, or has timed out.
func (c *call) withdrawStaleForm(run *runs.Run) {
	if c.open != nil && !hasRequest(run.Approvals, c.open.request.ID) {
		c.open.withdraw()
		c.open, c.Forms = nil, 0
		time.Sleep(withdrawalGrace)
	}
}

func (c *call) takeShownForm(ctx context.Context, reply formReply) error {
	request := c.open.request
	c.open = nil
	if reply.err != nil {
		c.dismissed = true
		c.Notes = append(c.Notes, fmt.Sprintf("The form for request %s failed: %v", request.ID, reply.err))
		return nil
	}
	err := c.takeReply(ctx, request, reply.result)
	if c.complaint == "" {
		c.Forms = 0
	}
	return err
}

// takeReply sends what the person said. To decline is to deny, and to cancel leaves the request open.
func (c *call) takeReply(ctx context.Context, request effect.Approval, reply *mcp.ElicitResult) error {
	letter := denial(request, "")
	switch reply.Action {
	case "decline":
	case "accept":
		var err error
		if letter, err = formOf(request).letter(reply.Content); err != nil {
			c.complaint = err.Error()
			return nil
		}
	default:
		c.dismissed = true
		return nil
	}
	delivery, err := c.caller.Send(ctx, c.Run, service.Draft{Letter: letter})
	if err == nil {
		err = service.Unused(delivery)
	}
	switch kind := service.KindOf(err); {
	case err == nil:
		c.answered = append(c.answered, request.ID)
	case kind == service.Invalid:
		c.complaint = err.Error()
	case kind == service.Conflict && delivery != nil, errors.Is(err, runs.ErrNoRequest):
		c.answered = append(c.answered, request.ID)
		c.Notes = append(c.Notes, "An answer in a form did not count: "+err.Error())
	case kind == service.Conflict, kind == service.Forbidden:
		c.dismissed = true
		c.Notes = append(c.Notes, "An answer in a form did not count: "+err.Error())
	default:
		return err
	}
	return nil
}
