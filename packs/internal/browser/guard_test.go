//go:build unix

package browser

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// reach tries each kind of request on a host, and gives when they have all ended.
const reach = `<title>Home</title><body><script>
const ended = (e, ...events) => new Promise(done => events.forEach(name => e.addEventListener(name, done)));
const element = (tag, src) => ended(document.body.appendChild(Object.assign(document.createElement(tag), {src})), "load", "error");
const reach = host => Promise.allSettled([
  element("img", "http://" + host + "/img"),
  element("script", "http://" + host + "/script"),
  element("iframe", "http://" + host + "/iframe"),
  fetch("http://" + host + "/fetch", {method: "POST", body: "x"}),
  fetch("/redirect?to=http://" + host + "/redirected"),
  ended(new WebSocket("ws://" + host + "/socket"), "open", "error"),
  ended(new Worker(URL.createObjectURL(new Blob(["fetch('http://" + host + "/worker').catch(() => {}).then(() => postMessage(0))"]))), "message"),
]).then(() => true);
</script>`

func TestEveryRequestPassesTheGuard(t *testing.T) {
	v := newVisit(t, map[string]string{"/{$}": reach, "/leave": `<script>location = "http://other.test/"</script>`})
	v.site.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	v.site.Handle("/socket", websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) }))
	v.env.Egress.Domains = [][]string{{"home.test", "friend.test"}}
	v.want("open", `{"url":"http://home.test/"}`, `Home`)
	for _, name := range []string{"friend.test", "other.test", strings.TrimPrefix(v.local, "http://")} {
		v.wantValue(`open("http://`+name+`/popup"); reach("`+name+`")`, `true`)
	}
	for _, path := range []string{"img", "script", "iframe", "fetch", "redirected", "socket", "worker"} {
		if !slices.Contains(v.seen(&v.requests), "friend.test/"+path) {
			t.Errorf("the allowed %s request did not arrive", path)
		}
	}

	v.wantValue(`window.socket = new WebSocket("ws://friend.test/socket"); window.cut = ended(socket, "close"); ended(socket, "open").then(() => 1)`, `1`)
	v.env.Egress.Domains = [][]string{{"home.test"}}
	v.wantValue(`cut.then(() => "closed by the new rules")`, `"closed by the new rules"`)

	for _, address := range []string{"http://other.test/", "https://other.test/", "http://home.test/redirect?to=http://other.test/", "http://home.test/leave", v.local} {
		v.wantError("open", `{"url":"`+address+`"}`, "policy", "not in allowed_domains")
	}
	v.env.Egress = effect.Egress{}
	v.wantError("open", `{"url":"`+v.local+`"}`, "policy", "allow_local_http")
	v.env.Egress.Local, v.env.Ceiling.NoLocalHTTP = true, true
	v.wantError("open", `{"url":"`+v.local+`"}`, "policy", "--allow-local-http")
	for address, want := range map[string]bool{v.local: true, "http://public.test/redirect?to=" + v.local: false} {
		if _, err := v.call("open", `{"url":"`+address+`"}`); err == nil || toolenv.IsUnable(err) != want {
			t.Errorf("%s: %v, and unable is not %t", address, err, want)
		}
	}
	v.env.Ceiling.NoLocalHTTP = false
	v.want("open", `{"url":"http://home.test/"}`, `Home`)

	stranger := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: v.session().proxy.address})}}
	response, err := stranger.Get(v.local)
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusProxyAuthRequired {
		t.Errorf("another process got %s from the proxy", response.Status)
	}
	for _, request := range v.seen(&v.requests) {
		if host, _, _ := strings.Cut(request, "/"); !slices.Contains([]string{"home.test", "friend.test", "public.test"}, host) {
			t.Errorf("%s got past the guard", request)
		}
	}
}

func TestOnlyWebPagesOpen(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private.txt")
	if err := os.WriteFile(private, []byte("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	v := newVisit(t, map[string]string{"/": `<title>Home</title><a href="#">link</a>`})
	v.site.Handle("/redirect", http.RedirectHandler("file://"+private, http.StatusFound))
	v.wantValue(`location = "file://`+private+`"; 1`, `1`)
	v.want("read", `{}`, `"url":"about:blank`)
	v.wantError("open", `{"url":"a.test"}`, "tool", "must start with http")
	v.wantError("open", `{"url":"http://a.test/redirect"}`, "policy", "not http or https")
	for _, address := range []string{"file://" + private, "CHROME://version", "view-source:http://a.test/", "data:text/html,x"} {
		v.wantError("open", `{"url":" `+address+`"}`, "policy", "only http and https")
		v.want("open", `{"url":"http://a.test/"}`, `Home`)
		v.wantValue(`document.links[0].href = "`+address+`"; 1`, `1`)
		v.want("click", `{"selector":"a"}`, `clicked`)
		v.wantValue(`location = "`+address+`"; 1`, `1`)
		v.wantValue(`["http:", "about:"].includes(location.protocol)`, `true`)
	}
}

func TestWebRTCSendsNoPackets(t *testing.T) {
	stun, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stun.Close() }()
	v := newVisit(t, map[string]string{"/": `<title>Home</title>`})
	v.want("open", `{"url":"http://a.test/"}`, `Home`)
	v.wantValue(fmt.Sprintf(`new Promise(done => {
		const peer = new RTCPeerConnection({iceServers: [{urls: "stun:%s"}]});
		peer.onicecandidate = e => done(e.candidate?.candidate ?? "no candidate");
		setTimeout(done, 2000, "no candidate");
		peer.createDataChannel("x");
		peer.setLocalDescription();
	})`, stun.LocalAddr()), `"no candidate"`)
	_ = stun.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if _, _, err := stun.ReadFrom(make([]byte, 100)); err == nil {
		t.Error("a packet went around the proxy")
	}
}
