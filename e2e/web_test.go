//go:build unix

package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func newOrchardSite(t *testing.T) string {
	site := http.NewServeMux()
	site.HandleFunc("/search", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"results":[{"title":%q,"url":"http://%s/moved","content":"Ripe."}]}`, r.FormValue("q"), r.Host)
	})
	site.Handle("/moved", http.RedirectHandler("/page", http.StatusFound))
	site.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<meta charset=iso-8859-1><title>Caf\xe9</title><script>run()</script><p>Pears are in.")
	})
	site.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	site.HandleFunc("/bomb", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = packed.Write(make([]byte, 32<<20))
		_ = packed.Close()
	})
	site.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		for end := time.Now().Add(patience); r.Context().Err() == nil && time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			_, _ = io.WriteString(w, "<p>more")
			w.(http.Flusher).Flush()
		}
	})
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	return server.URL
}

// chatModelAt is the model block for a scripted server.
func chatModelAt(server *modeltest.Server) string {
	return fmt.Sprintf(`model { provider: openai, name: "gpt-5-mini", base_url: %q }`, server.URL)
}

func TestWebPack(t *testing.T) {
	t.Parallel()
	site := newOrchardSite(t)
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Reply{Text: r.Last().Text}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "fetch_page", Args: fmt.Sprintf(`{"url":"%s/page"}`, site)}}}
	})
	p := newProject(t, files{"reader.orch": `agent Reader {
    ` + chatModelAt(model) + `
    policy { allow_local_http: true, allowed_domains: ["127.0.0.1"] }
    use web { searxng_url: "` + site + `" }
    skill look(query: str) -> str {
        let hit = web_search(query).results[0]
        let page = fetch_page(hit.url)
        return "{hit.title}|{page.url}|{page.title}|{page.text}"
    }
    skill open(url: str) -> str {
        try { return fetch_page(url).text } catch e { return "{e.kind}: {e.message}" }
    }
    on message(text: str) -> str { return delegate text }
}`}).with("OPENAI_API_KEY=test-key", "ORCH_SEARXNG_URL="+site+"/overruled")
	open := func(path string) *process { return p.start("run", "reader.orch", "--skill", "open", "url="+site+path) }
	endless := open("/endless")

	p.orch("run", "reader.orch", "--skill", "look", "query=a & b").wantReply("a & b|" + site + "/page|Café|Pears are in.")
	if got := p.orch("run", "reader.orch", "-t", "Read it.").wantCode(0); !strings.HasPrefix(got.stdout, "<<<external>>>") || !strings.Contains(got.stdout, "Pears are in.") {
		t.Errorf("the model did not get the page fenced: %s", got)
	}
	host := strings.TrimPrefix(site, "http://")
	open("/gone").wait().wantReply("tool: " + host + " answered 404 Not Found")
	open("/loop").wait().wantReply("tool: the request to " + host + " failed: it was redirected more than 10 times")
	open("/bomb").wait().wantReply("tool: the request to " + host + " failed: the response is larger than 16 MiB")
	endless.wait().wantReply("timeout: the request to " + host + " did not finish in 30 s")
}
