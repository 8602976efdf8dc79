package worker

import (
	"context"
	"encoding/json"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/service"
)

// Fate is what is known of something that was sent to a run. What the run refuses, or cannot use, is an error instead.
type Fate string

// The fates.
const (
	Used      Fate = "used"
	Kept      Fate = "kept"      // for a receive to come, or for the delegation's next request
	Held      Fate = "held"      // the run is at work, and has no delegation open yet
	Duplicate Fate = "duplicate" // the run has had its ID before
	Sent      Fate = "sent"      // no worker has read it yet
)

// Approve approves a request in someone's name. edits is nil, or an object of arguments for an @unsafe call.
func (c *Client) Approve(ctx context.Context, id, request string, edits json.RawMessage, by string) error {
	_, err := c.send(ctx, id, effect.Letter{Kind: effect.ApprovalLetter, ID: request, Approve: new(true), Set: effect.JSON(edits), By: by})
	return err
}

// Deny denies a request in someone's name. The program and the model are told the reason.
func (c *Client) Deny(ctx context.Context, id, request, reason, by string) error {
	_, err := c.send(ctx, id, effect.Letter{Kind: effect.ApprovalLetter, ID: request, Approve: new(false), Reason: reason, By: by})
	return err
}

// Reply answers a request of the kind ask in someone's name.
func (c *Client) Reply(ctx context.Context, id, request string, value json.RawMessage, by string) error {
	_, err := c.send(ctx, id, effect.Letter{Kind: effect.AnswerLetter, ID: request, Value: effect.JSON(value), By: by})
	return err
}

// Event is what a run's receive waits for.
type Event struct {
	Name  string
	Value json.RawMessage
	ID    string // if set, a second event with it is dropped
	By    string
}

// Send sends a run an event.
func (c *Client) Send(ctx context.Context, id string, e Event) (Fate, error) {
	return c.send(ctx, id, effect.Letter{Kind: effect.EventLetter, Name: e.Name, Value: effect.JSON(e.Value), ID: e.ID, By: e.By})
}

// Steer adds a user's message to the next request of a run's outermost open delegation.
func (c *Client) Steer(ctx context.Context, id, text, by string) (Fate, error) {
	return c.send(ctx, id, effect.Letter{Kind: effect.SteerLetter, Text: text, By: by})
}

// Stop has a run end at its next safe point, and commit its turn so far.
func (c *Client) Stop(ctx context.Context, id, by string) error {
	_, err := c.send(ctx, id, effect.Letter{Kind: effect.StopLetter, By: by})
	return err
}

func (c *Client) send(ctx context.Context, id string, letter effect.Letter) (Fate, error) {
	d, err := c.service.Send(ctx, id, service.Draft{Letter: letter})
	if err == nil {
		err = service.Unused(d)
	}
	if err != nil {
		return "", err
	}
	return Fate(d.Fate), nil
}
