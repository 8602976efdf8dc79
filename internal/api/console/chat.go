package console

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

const turnsShown = 30

func (c *console) addChat() {
	const path = Root + "agents/{agent}/chat"
	c.page("GET "+path, showChat)
	c.page("POST "+path, sayInChat)
}

type chatPage struct {
	Agent, Session, Tenant string
	Turns                  []turn // oldest first
	Nonce                  string // the ID of the next message
	Message, Problem       string // set when the form comes back

	chat *service.Chat
}

// turn is a message with what came of it.
type turn struct {
	*runs.Run
	Requests []*request
}

func (v *visit) chatPage() (*chatPage, error) {
	offer, err := v.offer()
	if err != nil {
		return nil, err
	}
	if !offer.TakesMessages {
		return nil, refusal{http.StatusNotFound, offer.Name + " takes no messages."}
	}
	asked := v.r.URL.Query()
	page := &chatPage{Agent: offer.Name, Session: asked.Get("session"), Tenant: asked.Get("tenant"), Nonce: rand.Text()}
	page.chat, err = v.caller.Chat(page.Agent, page.Session, page.Tenant)
	return page, err
}

func showChat(v *visit) error {
	page, err := v.chatPage()
	if err != nil {
		return err
	}
	return page.show(v, http.StatusOK)
}

func sayInChat(v *visit) error {
	page, err := v.chatPage()
	if err != nil {
		return err
	}
	page.Nonce, page.Message = v.typed("nonce"), v.typed("message")
	reply, err := page.say(v)
	if err != nil {
		var status int
		status, page.Problem = v.explain(err)
		return page.show(v, status)
	}
	return v.redirect(page.Address(reply.Run))
}

func (page *chatPage) say(v *visit) (service.Reply, error) {
	if strings.TrimSpace(page.Message) == "" {
		return service.Reply{}, refusal{http.StatusUnprocessableEntity, "The message is empty."}
	}
	return page.chat.Say(v.ctx, page.Nonce, page.Message)
}

func (page *chatPage) show(v *visit, status int) error {
	last := v.r.URL.Query().Get("last")
	ids, err := page.chat.Turns(v.ctx, last, turnsShown)
	if err != nil {
		return err
	}
	for _, id := range ids {
		run, err := v.caller.Run(v.ctx, id, 0)
		if errors.Is(err, runs.ErrNotFound) { // It has been erased.
			continue
		}
		if err != nil {
			return err
		}
		page.Turns = append(page.Turns, turn{run, requestsOf(v.caller, run, page.Address(last))})
	}
	slices.SortFunc(page.Turns, func(a, b turn) int { return a.Started.Compare(b.Started) })
	return v.showWith(status, "chat", page)
}

// Address is the chat's own, with the run that its last message has started, if that is known.
func (page *chatPage) Address(last string) string {
	query := url.Values{"session": {page.Session}}
	if page.Tenant != "" {
		query.Set("tenant", page.Tenant)
	}
	if last != "" {
		query.Set("last", last)
	}
	return agentURL(page.Agent) + "/chat?" + query.Encode()
}

// IsCut reports whether older turns may be left out.
func (page *chatPage) IsCut() bool { return len(page.Turns) >= turnsShown }

// TakesMessage reports whether the page has the form for one. That waits for the turns before it, unless it has come back.
func (page *chatPage) TakesMessage() bool {
	return page.Problem != "" || !slices.ContainsFunc(page.Turns, func(t turn) bool { return t.State.Open() })
}

// RefreshSeconds is 0 while the page has any form, since loading it again would lose what is being typed.
func (page *chatPage) RefreshSeconds() int {
	const whileWaiting = 10
	hasForm := func(t turn) bool {
		return slices.ContainsFunc(t.Requests, func(r *request) bool { return r.MayAnswer })
	}
	switch {
	case page.TakesMessage() || slices.ContainsFunc(page.Turns, hasForm):
		return 0
	case slices.ContainsFunc(page.Turns, func(t turn) bool { return t.State == runs.Running }):
		return 1
	}
	return whileWaiting
}
