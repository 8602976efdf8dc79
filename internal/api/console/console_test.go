package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func TestARequestShowsItsTextAsText(t *testing.T) {
	const schema = `{"type":"object","properties":{"note":{"type":"string"},"amount":{"type":"string","pattern":"^-?\\$[0-9]+"},"tags":{"type":"array","items":{"type":"boolean"}}}}`
	run := &runs.Run{Summary: runs.Summary{ID: "@acme:a/b", Agent: "Desk"}, Approvals: []effect.Approval{
		{ID: "a1", Kind: "unsafe", Schema: schema, Summary: `refund {"note":"</textarea><img src=x>","amount":24.50,"tags":[true]}`},
		{ID: "a2", Kind: "shell", Summary: "rm \u202etxt.exe", Warning: "It may run twice.", Until: time.Now().Add(49*time.Hour + time.Minute).UnixMilli()},
	}}
	for role, mayApprove := range map[service.Role]bool{service.RunRole: false, service.ApproveRole: true} {
		caller := &service.Caller{Role: role}
		var html strings.Builder
		page := inboxPage{Requests: requestsOf(caller, run, Root)}
		if err := pages()["inbox"].ExecuteTemplate(&html, "layout", frame{Caller: caller, Page: page}); err != nil {
			t.Fatal(err)
		}
		for part, want := range map[string]bool{
			"<img src=x": false, "\u202e": false, "ZgotmplZ": false, "U+202E": true, "$24.50": true, "2 d 1 h left": true,
			"It may run twice.": true, "/console/runs/@acme:a%2Fb": true, ">Approve<": mayApprove,
		} {
			if strings.Contains(html.String(), part) != want {
				t.Errorf("for the role %s, want %q to be there: %v\n%s", role, part, want, &html)
			}
		}
	}
}

func TestAFormLeadsOnlyIntoTheConsole(t *testing.T) {
	for given, want := range map[string]string{
		"/console/runs?status=failed": "/console/runs?status=failed", "": Root, "//example.com/console/": Root,
		"https://example.com/console/": Root, "/console/../v1/runs": Root, `/console/..\..\x`: Root, "/console/%2e%2e/v1": Root,
	} {
		if got := ownAddress(given); got != want {
			t.Errorf("%q leads to %q, want %q", given, got, want)
		}
	}
}

func TestARunsAddressLeadsToItsID(t *testing.T) {
	for _, id := range []string{"mail", ".", "..", "...", "../..", "a/b?c#d %2F", "@acme:.."} {
		var got string
		mux := http.NewServeMux()
		mux.HandleFunc(Root+"runs/{id}/stop", func(_ http.ResponseWriter, r *http.Request) { got = (&visit{r: r}).runID() })
		mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, runURL(id)+"/stop", nil))
		if got != id {
			t.Errorf("%s leads to the run %q, want %q", runURL(id), got, id)
		}
	}
}

func TestTheInboxPutsWarningsFirstAndThenWhatTimesOutSoonest(t *testing.T) {
	all := []*request{{Approval: effect.Approval{Until: 1000, Warning: "It may run twice."}}}
	for until := range int64(requestsPerPage) {
		all = append([]*request{{Approval: effect.Approval{Until: until}}}, all...)
	}
	first, last := newInboxPage(all, 0), newInboxPage(all, 99)
	if first.Requests[0].Warning == "" || first.Requests[1].Until != 0 || first.Previous != 0 || first.Next != 2 {
		t.Errorf("the first page is %+v", first)
	}
	if len(last.Requests) != 1 || last.Requests[0].Until != requestsPerPage-1 || last.Previous != 1 || last.Next != 0 {
		t.Errorf("the last page is %+v", last)
	}
}
