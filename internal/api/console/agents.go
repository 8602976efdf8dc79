package console

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
)

func (c *console) addAgents() {
	c.page("GET "+Root+"agents", showAgents)
	c.page("GET "+Root+"agents/{agent}", showAgent)
}

func showAgents(v *visit) error {
	offers, err := v.caller.Agents(v.ctx)
	if err != nil {
		return err
	}
	return v.show("agents", offers)
}

type agentPage struct {
	service.Offer
	Versions   []store.Deployment
	Accounts   []*account // its own, if it has a budget or has spent anything this month
	NewSession string
	AllTenants bool
}

func showAgent(v *visit) (err error) {
	page := agentPage{NewSession: "chat-" + strings.ToLower(rand.Text()[:8]), AllTenants: v.caller.Tenant == ""}
	if page.Offer, err = v.offer(); err != nil {
		return err
	}
	if page.Versions, err = v.caller.Versions(v.ctx, page.Name); err != nil {
		return err
	}
	if page.Accounts, err = v.accounts(policy.Agent, page.Name, store.WindowAt(policy.Month, time.Now())); err != nil {
		return err
	}
	return v.show("agent", page)
}

// offer gives the agent that the path names.
func (v *visit) offer() (service.Offer, error) {
	offers, err := v.caller.Agents(v.ctx)
	if err != nil {
		return service.Offer{}, err
	}
	name := v.r.PathValue("agent")
	at := slices.IndexFunc(offers, func(offer service.Offer) bool { return offer.Name == name })
	if at < 0 {
		return service.Offer{}, refusal{http.StatusNotFound, fmt.Sprintf("No agent named %.80q is deployed.", name)}
	}
	return offers[at], nil
}
