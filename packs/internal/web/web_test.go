package web

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

const (
	query       = "груши & c++ #1"
	resultsPage = `<div id="links" class="results">
<div class="result result--ad"><a class="result__a" href="https://shop.example/">Buy</a></div>
<div class="result"><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fduckduckgo.com%2Fy.js%3Fad">Buy</a></div>
<div class="result web-result"><div class="result__body"><h2 class="result__title">
  <a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F%3Fq%3D1%2B2%2520&amp;rut=0">Pears &amp; <b>plum</b>s</a></h2>
  <a class="result__snippet" href="#">Ripe
  <b>now</b>.</a></div></div>
<div class="result"><a class="result__a" href="javascript:void(0)">Script</a></div>
<div class="result"><a class="result__a" href="https://a.example/?q=1+2%20">Again</a></div>
<div class="result"><a class="result__a" href="https://b.example/l/?uddg=x">Bare</a></div>
<div class="result"><a class="result__a" href="https://c.example/">Third</a></div></div>`
)

func TestSearch(t *testing.T) {
	for name, c := range map[string]struct {
		searxng    bool
		status     int
		body, want string
	}{
		"results": {body: resultsPage, want: `{"results":[{"title":"Pears & plums","url":"https://a.example/?q=1+2%20","snippet":"Ripe now."},` +
			`{"title":"Bare","url":"https://b.example/l/?uddg=x","snippet":""}]}`},
		"none":             {body: `<div class="result result--no-result"><span class="no-results">Nothing</span></div>`, want: `{"results":[]}`},
		"challenge":        {body: `<div class="anomaly-modal__title">Are you a person?</div>`, want: "blocked the search"},
		"accepted":         {status: 202, want: "status 202"},
		"down":             {status: 503, body: resultsPage, want: "503 Service Unavailable"},
		"new markup":       {body: strings.ReplaceAll(resultsPage, "result__a", "link"), want: "markup may have changed"},
		"new links":        {body: `<div class="result"><a class="result__a" href="/l/?to=x">A</a></div>`, want: "markup may have changed"},
		"blank":            {want: "markup may have changed"},
		"searxng":          {true, 200, `{"results":[{"title":"A","url":"http://a.example","content":null}],"unresponsive_engines":[["x","timeout"]]}`, `{"results":[{"title":"A","url":"http://a.example","snippet":""}]}`},
		"searxng none":     {true, 200, `{"results":[]}`, `{"results":[]}`},
		"searxng engines":  {true, 200, `{"results":[],"unresponsive_engines":[["x","CAPTCHA"]]}`, "CAPTCHA"},
		"searxng no json":  {true, 403, ``, "search.formats"},
		"searxng page":     {true, 200, `<html>`, "did not answer with SearXNG's JSON"},
		"searxng reshaped": {true, 200, `{"hits":[]}`, "did not answer with SearXNG's JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue("q") != query || c.searxng && (r.URL.Path != "/sub/search" || r.FormValue("format") != "json") {
					t.Errorf("asked for %s", r.URL)
				}
				w.WriteHeader(cmp.Or(c.status, http.StatusOK))
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			t.Setenv(searxngVariable, "")
			if c.searxng {
				t.Setenv(searxngVariable, server.URL+"/sub/")
			}
			ctx := toolenv.With(t.Context(), toolenv.Env{Egress: effect.Egress{Local: true}})
			got, err := skill.Func("search", "", searchWith(server.URL)).Call(ctx, json.RawMessage(`{"query":"`+query+`","max_results":2}`))
			if err == nil && string(got) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestRefusalsSendNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer server.Close()
	t.Setenv(searxngVariable, "")
	for want, args := range map[string]searchArguments{"allow_local_http": {"a", 1}, "query is empty": {" ", 1}, "1 or more": {"a", 0}} {
		if _, err := searchWith(server.URL)(t.Context(), args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := fetchPage(t.Context(), pageArguments{server.URL}); err == nil || toolenv.Failure(err).Kind != "policy" {
		t.Errorf("fetch_page: %v", err)
	}
}
