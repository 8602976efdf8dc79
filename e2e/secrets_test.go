//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const (
	// shopKeyCore is the part of shopKey that no escaping changes.
	shopKeyCore = "Zq7xK2mVw9Lp4Rt8"
	shopKey     = `s/k+"é ` + shopKeyCore
)

// echoingAPI answers with the X-Key that it was sent, in several spellings, and gives the keys so far.
func echoingAPI(t *testing.T) (address string, keys func() []string) {
	var mu sync.Mutex
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key") + r.URL.Query().Get("key")
		mu.Lock()
		seen = append(seen, key)
		mu.Unlock()
		if r.URL.Path == "/refuse" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		nested, _ := json.Marshal(key)
		_ = json.NewEncoder(w).Encode([]string{key, string(nested), url.QueryEscape(key), base64.StdEncoding.EncodeToString([]byte(key))})
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func TestSecretReachesItsAPIAndNothingElse(t *testing.T) {
	t.Parallel()
	api, keys := echoingAPI(t)
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Reply{Text: "finished"}
		}
		forge := func(key string) modeltest.Call {
			return modeltest.Call{Name: "http_request", Args: fmt.Sprintf(`{"method":"GET","url":%q,"headers":{"X-Key":%q}}`, api, key)}
		}
		return modeltest.Reply{Calls: []modeltest.Call{
			{Name: "ask", Args: `{"path":"ok"}`}, {Name: "ask", Args: `{"path":"refuse"}`},
			forge("«SHOP_KEY»"), forge("{env.SHOP_KEY}"), {Name: "relay", Args: `{"key":"«SHOP_KEY»"}`},
			{Name: "read_file", Args: `{"path":"keys.txt"}`}, {Name: "run_command", Args: `{"command":"cat keys.txt; env"}`},
		}}
	})
	members := strings.ReplaceAll(`use env "keys.txt"
    use http
    use shell
    use files
    state last: str = ""
    tool ask(path: str) -> json { http.get("API/{path}", headers: { "X-Key": env.SHOP_KEY }) }
    tool relay(key: str) -> json { http.get("API", headers: { "X-Key": key }) }`, "API", api)
	body := fmt.Sprintf(`last = "{http.get(text + "/ok")}"
        last += shell("printf %%s {env.SHOP_KEY}")
        emit http.get("%s/?key={env.SHOP_KEY}")
        remember "key" = env.SHOP_KEY
        try { http.get("http://%s/?key={env.SHOP_KEY}") } catch e { emit e }
        emit shell("printf '%%300000s%%s' '' {env.SHOP_KEY}").length
        emit delegate "plain-marker {env.SHOP_KEY} {last}"
        return ask("refuse")`, api, freeAddress(t))
	p := newProject(t, files{"main.orch": trustedAgent(modelBlock(server), members, body), "keys.txt": "SHOP_KEY='" + shopKey + "'\n"})

	ran := p.orch("run", "main.orch", "-t", api, "--id", "sealed").wantError(1, "status 401", "«SHOP_KEY»", "finished")
	if got, want := keys(), []string{"", shopKey, shopKey, shopKey, "«SHOP_KEY»", "{env.SHOP_KEY}", "«SHOP_KEY»", shopKey}; !slices.Equal(got, want) {
		t.Errorf("the API got %q, want %q", got, want)
	}
	status := p.orch("status", "sealed", "--json")
	places := map[string][]byte{"the output": []byte(ran.stdout + ran.stderr + status.stdout + status.stderr)}
	for i, request := range server.Requests() {
		places[fmt.Sprint("prompt ", i)] = request.Body
	}
	p.killServer()
	recorded := 0
	must(t, filepath.WalkDir(p.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			places[path], err = os.ReadFile(path)
			recorded += bytes.Count(places[path], []byte("plain-marker «SHOP_KEY»"))
		}
		return err
	}))
	if recorded == 0 {
		t.Error("the search cannot see into the data folder")
	}
	for place, data := range places {
		for _, spelling := range []string{shopKeyCore, base64.RawStdEncoding.EncodeToString([]byte(shopKey))} {
			if at := bytes.Index(data, []byte(spelling)); at >= 0 {
				t.Errorf("the secret is in %s: %q", place, data[max(0, at-200):at+len(spelling)])
			}
		}
	}
}

func TestLookingAtSecrets(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{".env.local": "TOKEN=from-the-file\nOTHER=from-the-file\n", "main.orch": trustedAgent(echoingModel, "", `
        if text == "compare" { return "{env.TOKEN == "open sesame"} {env.TOKEN != env.OTHER} {env.OTHER == "no"} {env.TOKEN}" }
        if text == "reveal" { return env.TOKEN.reveal().upper() + shell("printf ' %s' {env.TOKEN} {env.OTHER}") }
        if text == "peek" { return [env.TOKEN][0].upper() }
        return shell("echo {env.NOT_SET}")`)}).with("TOKEN=open sesame")
	p.orch("run", "main.orch", "-t", "compare").wantReply("true true false «TOKEN»")
	p.orch("run", "main.orch", "-t", "reveal").wantReply("OPEN SESAME open sesame «OTHER»")
	p.orch("run", "main.orch", "-t", "peek").wantError(1, ".reveal()")
	p.orch("run", "main.orch", "-t", "unset").wantError(1, "NOT_SET is not set")
}
