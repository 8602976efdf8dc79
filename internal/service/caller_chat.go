package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// Chat is a caller's conversation with an agent. It is a session, in which each of the user's messages
// starts a run or answers a run's question.
type Chat struct {
	*Caller
	agent, session string
	prefix         string // of its runs' IDs, by which the server finds them
}

// Reply names the part of a run that follows one message of the user.
type Reply struct {
	Run      string
	Question string // the request that the message answered; none if it started the run
}

// ID names the reply for clients.
func (r Reply) ID() string {
	if r.Question == "" {
		return r.Run
	}
	return r.Run + "." + r.Question
}

// Chat names a chat, which need not have begun. A caller with no tenant may give the one that it acts for.
func (c *Caller) Chat(agent, session, tenant string) (*Chat, error) {
	if err := cmp.Or(CheckName("the agent's name", agent), CheckName("the chat's ID", session)); err != nil {
		return nil, err
	}
	actingFor, err := c.actingFor(tenant)
	if err != nil {
		return nil, err
	}
	scoped := *c
	scoped.Tenant = actingFor
	return &Chat{Caller: &scoped, agent: agent, session: session, prefix: "chat-" + digest(string(actingFor), agent, session) + "-"}, nil
}

// digest makes part of an ID from texts that a client chose, of any length and alphabet.
func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:10])
}

// ReplyWithID reads what Reply.ID gave, and refuses the ID of another chat's reply.
func (c *Chat) ReplyWithID(id string) (Reply, error) {
	if !strings.HasPrefix(id, c.prefix) {
		return Reply{}, refuse(Invalid, "the message to continue is not a reply in this chat")
	}
	run, question, _ := strings.Cut(id, ".")
	return Reply{run, question}, nil
}

// Say takes a user's message. If a run of the chat waits for an answer, the message is that; otherwise it starts a run.
// The same ID and text again give the same reply, and do nothing more.
func (c *Chat) Say(ctx context.Context, messageID, text string) (Reply, error) {
	id := c.prefix + digest(messageID, text)
	if _, err := c.describe(ctx, id); !errors.Is(err, runs.ErrNotFound) {
		return Reply{Run: id}, err
	}
	answer, err := c.service.Node.Store.ChatAnswerOf(ctx, id)
	repeated := answer != nil
	if err == nil && !repeated {
		answer, err = c.takeAsAnswer(ctx, id)
	}
	if err != nil {
		return Reply{}, err
	}
	if answer != nil {
		if used, err := c.sendTyped(ctx, *answer, text, repeated); used || err != nil {
			return Reply{c.Tenant.Short(answer.Run), answer.Request}, err
		}
	}
	_, _, err = c.Start(ctx, c.agent, Order{ID: id, Session: c.session, Message: &text})
	return Reply{Run: id}, err
}

// takeAsAnswer ties a message to the question that the chat shows, if there is one.
// The record comes before the letter, so that a repeat after a crash cannot answer the next question too.
func (c *Chat) takeAsAnswer(ctx context.Context, message string) (*store.ChatAnswer, error) {
	run, err := c.openRun(ctx)
	if run == "" || run == message { // The same message may have come twice at once.
		return nil, err
	}
	requests, err := c.Requests(ctx, run)
	if len(requests) == 0 {
		return nil, err
	}
	if requests[0].Kind != effect.AskKind { // A new run would wait in line behind it, and keep the client from answering.
		return nil, refuse(Conflict, "request %s of run %s waits for approval; approve or deny it before the next message", requests[0].ID, run)
	}
	answer := store.ChatAnswer{Message: message, Run: c.Tenant.Full(run), Request: requests[0].ID}
	return &answer, c.service.Node.Store.NoteChatAnswer(ctx, answer)
}

// sendTyped reports false if a new message finds that the question has just had another answer, or has timed out.
func (c *Chat) sendTyped(ctx context.Context, answer store.ChatAnswer, text string, repeated bool) (used bool, err error) {
	run := c.Tenant.Short(answer.Run)
	if repeated {
		if open, err := c.IsOpen(ctx, run, answer.Request); !open {
			return true, err
		}
	}
	draft := Draft{Letter: effect.Letter{Kind: effect.AnswerLetter, ID: answer.Request}, Typed: &text}
	delivery, err := c.Send(ctx, run, draft)
	switch {
	case err == nil && (repeated || Unused(delivery) == nil):
		return true, nil
	case err != nil && KindOf(err) == Internal: // It may have been sent.
		return false, err
	}
	return false, errors.Join(err, c.service.Node.Store.ForgetChatAnswer(ctx, answer.Message))
}

// Answer sends those of the letters whose requests are open, and passes over the rest, since the first answer counts.
func (c *Chat) Answer(ctx context.Context, run string, letters []effect.Letter) error {
	described, err := c.describe(ctx, run)
	if err != nil {
		return err
	}
	for _, request := range described.Approvals {
		i := slices.IndexFunc(letters, func(l effect.Letter) bool { return l.ID == request.ID })
		if i < 0 {
			continue
		}
		if _, err := c.Send(ctx, run, Draft{Letter: letters[i]}); err != nil {
			return err
		}
	}
	return nil
}

// RetryIfFailed continues a run that has failed, and leaves any other as it is.
func (c *Chat) RetryIfFailed(ctx context.Context, run string) error {
	described, err := c.describe(ctx, run)
	if err == nil && described.State == runs.Failed {
		_, err = c.Retry(ctx, run, RetryOrder{})
	}
	return err
}

// Requests gives the open requests of a run that the caller may answer, oldest first.
func (c *Chat) Requests(ctx context.Context, run string) ([]effect.Approval, error) {
	described, err := c.describe(ctx, run)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(described.Approvals, func(request effect.Approval) bool {
		return request.Kind != effect.AskKind && !c.May(ApproveRole)
	}), nil
}

// IsOpen reports whether a request is among those that Requests gives.
func (c *Chat) IsOpen(ctx context.Context, run, request string) (bool, error) {
	requests, err := c.Requests(ctx, run)
	return slices.ContainsFunc(requests, func(open effect.Approval) bool { return open.ID == request }), err
}

// Latest gives the reply that is being written, or else the last one. Its Run is empty if the chat has none.
func (c *Chat) Latest(ctx context.Context) (Reply, error) {
	run, err := c.openRun(ctx)
	if err == nil && run == "" {
		run, err = c.lastRun(ctx)
	}
	if run == "" {
		return Reply{}, err
	}
	answers, err := c.service.Node.Store.ChatAnswersTo(ctx, c.Tenant.Full(run))
	if err != nil {
		return Reply{}, err
	}
	for _, answer := range answers {
		// A question that is still open may never have got its answer, and so is shown again.
		if open, err := c.IsOpen(ctx, run, answer.Request); !open {
			return Reply{run, answer.Request}, err
		}
	}
	return Reply{Run: run}, nil
}

// openRun gives the run behind which the chat's other open runs wait in line.
func (c *Chat) openRun(ctx context.Context) (string, error) {
	filter := c.filter()
	filter.Open = true
	open, err := c.service.Runs.Select(ctx, filter, 0)
	if len(open) == 0 {
		return "", err
	}
	first := slices.MinFunc(open, func(a, b runs.Summary) int { return a.Started.Compare(b.Started) })
	// A rollover makes a run look younger, but only one that has the session can wait for a person.
	if i := slices.IndexFunc(open, func(run runs.Summary) bool { return run.State == runs.Waiting }); i >= 0 {
		first = open[i]
	}
	return c.Tenant.Short(first.ID), nil
}

func (c *Chat) lastRun(ctx context.Context) (string, error) {
	last, err := c.service.Runs.Select(ctx, c.filter(), 1)
	if len(last) == 0 {
		return "", err
	}
	return c.Tenant.Short(last[0].ID), nil
}

func (c *Chat) filter() runs.Filter {
	return runs.Filter{Agent: c.agent, IDPrefix: c.Tenant.Full(c.prefix)}
}

func (c *Chat) describe(ctx context.Context, run string) (*runs.Run, error) {
	return onRun(ctx, c.Caller, run, func(fullID string) (*runs.Run, error) { return c.service.Runs.Describe(ctx, fullID) })
}
