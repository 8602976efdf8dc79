package console

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

const listPath = Root + "runs"

func (c *console) addList() { c.page("GET "+listPath, showList) }

type listPage struct {
	Runs        []runs.Summary
	Filters     url.Values // those that are set
	Agents      []string
	States      []runs.State
	AllTenants  bool
	First, Next string // the addresses of those pages, if this is neither
	Problem     string
}

func showList(v *visit) error {
	page := listPage{Filters: url.Values{}, States: runs.States(), AllTenants: v.caller.Tenant == ""}
	asked := v.r.URL.Query()
	for _, name := range []string{"agent", "status", "session", "tenant", "since"} {
		if asked.Get(name) != "" {
			page.Filters.Set(name, asked.Get(name))
		}
	}
	offers, err := v.caller.Agents(v.ctx)
	if err != nil {
		return err
	}
	for _, offer := range offers {
		page.Agents = append(page.Agents, offer.Name)
	}
	if agent := asked.Get("agent"); agent != "" && !slices.Contains(page.Agents, agent) {
		page.Agents = append(page.Agents, agent)
	}
	status := http.StatusOK
	if err := page.find(v, asked.Get("after")); err != nil {
		status, page.Problem = v.explain(err)
	}
	return v.showWith(status, "list", page)
}

func (page *listPage) find(v *visit, after string) error {
	filter, err := readFilter(page.Filters)
	if err != nil {
		return err
	}
	found, err := v.caller.Runs(v.ctx, service.RunQuery{Filter: filter, After: after})
	if err != nil {
		return err
	}
	page.Runs = found.Runs
	first := listPath + "?" + page.Filters.Encode()
	if after != "" {
		page.First = first
	}
	if found.Next != "" {
		page.Next = first + "&after=" + url.QueryEscape(found.Next)
	}
	return nil
}

func readFilter(filters url.Values) (filter runs.Filter, err error) {
	filter = runs.Filter{
		Agent: filters.Get("agent"), Status: runs.State(filters.Get("status")),
		Session: filters.Get("session"), Tenant: contract.Tenant(filters.Get("tenant")),
	}
	if filter.Status != "" && !slices.Contains(runs.States(), filter.Status) {
		return filter, refusal{http.StatusUnprocessableEntity, "No run can have that status."}
	}
	if filters.Has("since") {
		if filter.Since, err = time.Parse(time.DateOnly, filters.Get("since")); err != nil {
			return filter, refusal{http.StatusUnprocessableEntity, "Write the first day as in 2026-03-14."}
		}
	}
	return filter, nil
}
