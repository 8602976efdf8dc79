//go:build unix

package browser

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const shop = `<!doctype html><body><script>
document.title = "Shop";
document.body.innerHTML = '<form action=/found><input id=q name=q value=old></form><p id=out>empty</p><p hidden>unseen</p><textarea></textarea>' +
  '<div style="height:3000px"></div><a id=away target=_blank href=/found>away</a>';
setTimeout(() => {
  const b = document.body.appendChild(document.createElement("button"));
  b.textContent = "Buy";
  b.onclick = () => { alert("sure?"); if (confirm("really?")) out.textContent = "bought " + q.value };
}, 300);
</script>`

func TestTheSixTools(t *testing.T) {
	v := newVisit(t, map[string]string{"/{$}": shop, "/found": `<title>Found</title>here`})
	v.want("read", `{}`, `{"title":"","url":"about:blank","text":""}`)
	v.want("open", `{"url":"http://shop.test"}`, `{"url":"http://shop.test/","title":"Shop"}`)
	v.want("type", `{"selector":"#q","text":"Te\u0301 \"茶\" 🍵"}`, `{"typed":"#q"}`)
	v.want("click", `{"selector":"button"}`, `{"clicked":"button"}`)
	v.want("read", `{}`, "bought Te\u0301 \\\"茶\\\" 🍵")
	v.want("type", `{"selector":"textarea","text":"`+strings.Repeat(`line\r\n`, 500)+`"}`, `typed`)
	v.wantValue(`document.querySelector("textarea").value === "line\n".repeat(500)`, `true`)
	v.wantValue(`const a = 1; ({a, b: [null, "<"]})`, `{"a":1,"b":[null,"<"]}`)
	v.wantValue(`const a = 2; Promise.resolve(a) // again`, `2`)
	v.wantValue(`[new Date(0), new URL("http://a.test"), NaN, 1n]`, `["1970-01-01T00:00:00.000Z","http://a.test/","NaN","1n"]`)
	v.wantError("eval", `{"script":"window"}`, "tool", "circular")
	v.wantValue(`document.body.insertAdjacentHTML("beforeend", "<input id=day type=date>")`, `null`)
	v.want("type", `{"selector":"#day","text":"2020-01-02"}`, `typed`)
	v.wantError("type", `{"selector":"#day","text":"2/1/2020"}`, "tool", "such as 2030-01-31")
	v.wantValue(`day.value`, `"2020-01-02"`)
	v.wantValue(`undefined`, `null`)
	v.wantValue(`0/0`, `"NaN"`)
	v.wantError("eval", `{"script":"nothing()"}`, "tool", "ReferenceError: nothing is not defined")
	v.wantError("click", `{"selector":"\");alert(1)//"}`, "tool", "not a CSS selector")
	v.wantError("click", `{"selector":"#absent"}`, "tool", "no element matches")

	v.want("screenshot", `{}`, `{"path":"screenshot-`)
	v.want("screenshot", `{"path":"a/full.png","full_page":true}`, `{"path":"a/full.png","bytes":`)
	data, err := os.ReadFile(filepath.Join(v.env.Dir, "out", "a", "full.png"))
	if size, _ := png.DecodeConfig(strings.NewReader(string(data))); err != nil || size.Height < 3000 {
		t.Errorf("the full page is %d high: %v", size.Height, err)
	}
	v.wantError("screenshot", `{"path":"../x.png"}`, "tool", "outside the root")
	v.wantError("screenshot", `{"path":"main.orch"}`, "tool", "protected")

	v.want("type", `{"selector":"#q","text":"tea\n"}`, `typed`)
	v.want("read", `{}`, `{"title":"Found","url":"http://shop.test/found?q=tea","text":"here"}`)
	v.want("open", `{"url":"http://shop.test/?a;b=100%"}`, `"Shop"`)
	v.want("open", `{"url":"http://shop.test/?a;b=100%#part"}`, `#part`)
	v.want("click", `{"selector":"#away"}`, `clicked`)
	v.want("read", `{}`, `"title":"Found"`)

	var calls sync.WaitGroup
	for i := range 4 {
		calls.Go(func() {
			want := fmt.Sprintf(`{"url":"http://shop.test/found?%d"`, i)
			if got, err := v.call("open", want+"}"); !strings.HasPrefix(got, want) {
				t.Errorf("calls did not take turns: %s, %v", got, err)
			}
		})
	}
	calls.Wait()
	for _, name := range v.seen(&v.resolved) {
		if name != "shop.test" {
			t.Errorf("the browser asked for %s by itself", name)
		}
	}
}

func TestUnrulyPages(t *testing.T) {
	v := newVisit(t, map[string]string{
		"/fine":   `<title>Fine</title>`,
		"/clingy": `<button>x</button><script>onbeforeunload = e => e.preventDefault()</script>`,
		"/slow":   `<title>Slow</title><img src=/endless>`,
		"/spin":   `<script>for (;;);</script>`,
	})
	v.site.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "<html>", strings.Repeat("more ", 1000))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	v.site.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	v.site.HandleFunc("/file", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Disposition", "attachment") })
	v.site.HandleFunc("/407", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Proxy-Authenticate", `Basic realm="orch"`)
		http.Error(w, "who?", http.StatusProxyAuthRequired)
	})
	v.wantError("open", `{"url":"http://a.test/loop"}`, "tool", "TOO_MANY_REDIRECTS")
	v.wantError("open", `{"url":"http://a.test/file"}`, "tool", "download")
	v.wantError("open", `{"url":"http://a.invalid/"}`, "tool", "no such host")
	v.want("open", `{"url":"http://a.test/407"}`, `407`)
	v.want("open", `{"url":"http://a.test/clingy"}`, `clingy`)
	v.want("click", `{"selector":"button"}`, `clicked`)
	v.want("open", `{"url":"http://a.test/slow"}`, `Slow`)
	v.want("open", `{"url":"http://a.test/fine"}`, `Fine`)
	v.wantValue(`open("")?.alert("from a popup"); 1`, `1`)

	hurry := func(tool, args, part string) {
		t.Helper()
		v.tools.deadline = 2 * time.Second
		v.wantError(tool, args, "timeout", part)
		v.tools.deadline = time.Minute
		v.want("open", `{"url":"http://a.test/fine"}`, `Fine`)
	}
	hurry("open", `{"url":"http://a.test/endless"}`, "loading the page did not finish in 2 s")
	hurry("eval", `{"script":"new Promise(() => {})"}`, "the script did not finish")
	hurry("eval", `{"script":"for (;;);"}`, wasReset)
}

func TestGzipBomb(t *testing.T) {
	v := newVisit(t, map[string]string{"/fine": `<title>Fine</title>`, "/script": `<script src=/bomb.js></script>`})
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	if _, err := packer.Write(bytes.Repeat([]byte(" "), 3*maxResponse)); err != nil || packer.Close() != nil {
		t.Fatal("packing failed:", err)
	}
	for path, kind := range map[string]string{"/bomb.html": "text/html", "/bomb.js": "text/javascript"} {
		v.site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(member.Bytes())
		})
	}
	for _, page := range []string{"bomb.html", "script"} {
		v.wantError("open", `{"url":"http://a.test/`+page+`"}`, "tool", "more than 64 MiB")
		v.want("open", `{"url":"http://a.test/fine"}`, `Fine`)
	}
}

func TestACrashIsToldOnce(t *testing.T) {
	v := newVisit(t, map[string]string{"/": `<title>Fine</title>`})
	v.want("open", `{"url":"http://a.test/"}`, `Fine`)
	first := v.session()
	first.chromium.group.Kill()
	v.wantError("read", `{}`, "tool", wasReset)
	if _, err := os.Stat(first.profile.dir); err == nil {
		t.Error("the crashed browser's profile is left")
	}
	v.want("open", `{"url":"http://a.test/"}`, `Fine`)

	second := v.session()
	v.site.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { second.chromium.group.Kill() })
	_, err := v.call("eval", `{"script":"fetch('/crash').then(() => new Promise(() => {}))"}`)
	if !toolenv.IsInterrupted(err) || !strings.Contains(err.Error(), wasReset) {
		t.Errorf("a crash during a call gave %v", err)
	}
}

func TestChromiumThatIsMissingOrBroken(t *testing.T) {
	temporary, broken := t.TempDir(), filepath.Join(t.TempDir(), "broken")
	if err := os.WriteFile(broken, []byte("#!/bin/sh\necho no libnss >&2\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	v := &visit{T: t, tools: standard, env: toolenv.Env{Residents: new(resident.Set)}}
	t.Setenv("TMPDIR", temporary)
	for path, want := range map[string]string{broken + "-not": "apt-get install chromium", broken: "no libnss"} {
		t.Setenv("ORCH_CHROME", path)
		v.wantError("read", `{}`, "tool", want)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestOnlyDeadWorkersProfilesAreSwept(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var profiles [3]*profile
	for i := range profiles {
		p, err := newProfile()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = p.Close() })
		if profiles[i] = p; i == 1 {
			_ = p.lock.Close()
		}
	}
	for i, p := range profiles {
		if _, err := os.Stat(p.dir); (err != nil) != (i == 1) {
			t.Errorf("profile %d: %v", i, err)
		}
	}
}
