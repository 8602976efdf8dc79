package console

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/api/console/form"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// request is what the template "request" shows: one request that waits, with its forms.
type request struct {
	effect.Approval
	Run       *runs.Run
	Back      string // where its forms lead afterwards
	MayAnswer bool
	Tool      string     // that of a call whose arguments Form holds
	Form      *form.Form // nil if there is nothing to fill in

	// These are set when a form comes back.
	Problem, Reason string
	Denying         bool
}

// requestsOf prepares a run's open requests, whose forms lead back to an address in the console.
func requestsOf(caller *service.Caller, run *runs.Run, back string) []*request {
	var requests []*request
	for _, approval := range run.Approvals {
		r := &request{Approval: approval, Run: run, Back: back}
		r.MayAnswer = r.IsQuestion() || caller.May(service.ApproveRole)
		tool, arguments, _ := strings.Cut(r.Summary, " ")
		if r.IsQuestion() {
			r.Form = form.ForValue(r.Key(), "Your answer", json.RawMessage(r.Schema))
		} else if r.Schema != "" && run.Stale == "" {
			r.Tool, r.Form = tool, form.ForEdits(r.Key(), json.RawMessage(r.Schema), json.RawMessage(arguments))
		}
		requests = append(requests, r)
	}
	return requests
}

// IsQuestion reports whether the request wants a value.
func (r *request) IsQuestion() bool { return r.Kind == effect.AskKind }

// Key stands for all that is shown. A retry may give a request's ID to another, which an old page must not answer.
func (r *request) Key() string {
	return keyOf(r.Run.ID, r.ID, r.Kind, r.Summary, string(r.Schema))
}

// keyOf makes an element's ID.
func keyOf(texts ...string) string { return "k" + digest(texts...) }

// digest makes part of an ID from texts of any length and alphabet.
func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:10])
}

// Action is the address of its forms.
func (r *request) Action() string { return runURL(r.Run.ID) + "/requests/" + url.PathEscape(r.ID) }

// Deadline is when it times out.
func (r *request) Deadline() time.Time { return time.UnixMilli(r.Until) }

// Left is the time until then.
func (r *request) Left() time.Duration {
	left := time.Until(r.Deadline())
	if left > time.Minute {
		return left.Truncate(time.Minute)
	}
	return left
}

// Urgent reports whether little time is left.
func (r *request) Urgent() bool { return r.Left() < 15*time.Minute }

// Tenant is whose run it is, for a caller who sees more than one tenant's.
func (r *request) Tenant() contract.Tenant { return contract.TenantOf(r.Run.ID) }

var requestTitles = map[string]string{
	effect.AskKind: "has a question",
	"unsafe":       "wants to call a tool",
	"shell":        "wants to run a command",
	"mcp":          "wants to use an MCP server",
	"policy":       "has reached a cap, and wants to go on",
	"repeat":       "wants to repeat a call",
}

// Title says what the agent wants, and follows its name.
func (r *request) Title() string {
	if title, known := requestTitles[r.Kind]; known {
		return title
	}
	return "asks for approval"
}
