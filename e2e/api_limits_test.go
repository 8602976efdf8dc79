//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// begin sends a request's head on a connection of its own, and leaves the answer to come.
func (c apiClient) begin(line string, headers ...string) net.Conn {
	c.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.url, "http://"))
	must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	must(c.t, conn.SetDeadline(time.Now().Add(patience)))
	headers = append(headers, "Host: localhost", "Authorization: Bearer "+c.token)
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(headers, "\r\n"))
	must(c.t, err)
	return conn
}

func (c apiClient) finish(conn net.Conn) apiReply {
	c.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return apiReply{c.t, "the request that was left open", response.StatusCode, response.Header, string(body)}
}

// holdWait leaves a wait open, on a server that allows a token only one.
func (c apiClient) holdWait(run string) net.Conn {
	c.t.Helper()
	// Of two waits, one is refused at once, and so the other has the place.
	waits := []net.Conn{c.begin("GET " + run + "?wait=5m"), c.begin("GET " + run + "?wait=5m")}
	var held net.Conn
	eventually(c.t, "a refusal", func() bool {
		for i, conn := range waits {
			must(c.t, conn.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
			if n, _ := conn.Read(make([]byte, 1)); n > 0 {
				held = waits[1-i]
				return true
			}
		}
		return false
	})
	must(c.t, held.SetDeadline(time.Now().Add(patience)))
	return held
}

func TestAPILimitsStreamsAndEndsThem(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter})
	p.orch("deploy", "main.orch").wantCode(0)
	server := p.startAPI("--max-streams", "2", "--max-streams-per-token", "1")
	first, second, third := server.as("first", "run", ""), server.as("second", "run", ""), server.as("third", "run", "")
	const run = "/v1/runs/open" // With no worker, it never ends.
	first.post("/v1/agents/Greeter/runs", `{"id": "open", "message": "hi"}`).want(http.StatusCreated)

	left := first.holdWait(run)
	first.get(run+"?wait=1s").want(http.StatusTooManyRequests, "a token may have 1")
	first.post("/v1/agents/Greeter/runs?wait=1s", `{"id": "refused", "message": "hi"}`).want(http.StatusTooManyRequests)
	first.get("/v1/runs/refused").want(http.StatusNotFound)
	revoked := second.holdWait(run)
	third.get(run+"?wait=1s").want(http.StatusTooManyRequests, "this server may have 2")

	must(t, left.Close())
	eventually(t, "the place of a client that left", func() bool { return first.get(run+"?wait=1ms").status == http.StatusOK })
	p.orch("token", "revoke", "second").wantCode(0)
	second.finish(revoked).want(http.StatusUnauthorized)

	drained := third.holdWait(run)
	server.signal(syscall.SIGTERM)
	third.finish(drained).want(http.StatusOK, `"status":"running"`)
	server.wait().wantCode(0)
}

func TestAPILimitsRatesSizesAndOrigins(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.orch("api", "--cors-origin", "https://app.example.com/").wantError(2, "not an origin")
	p.orch("api", "--rate", "0").wantError(2, "--rate")
	p.orch("api", "--listen", "nowhere").wantError(2, "--listen")
	printed := p.orch("api", "--openapi").wantCode(0)
	if document := decode[apiDocument](printed); len(document.routes()) == 0 || strings.Contains(printed.stdout, "$schema") {
		t.Errorf("the document is wrong: %s", printed)
	}
	p.wantNoHome()

	const origin, allowed = "https://app.example.com", "Access-Control-Allow-Origin"
	strict, plain := p.startAPI("--rate", "1", "--cors-origin", origin), p.startAPI()
	eager := strict.as("eager", "run", "")
	var refusal apiReply
	eventually(t, "a refusal", func() bool {
		refusal = eager.call(http.MethodGet, "/v1/agents", "", "Origin", origin)
		return refusal.status != http.StatusOK
	})
	if refusal.want(http.StatusTooManyRequests); refusal.header.Get("Retry-After") != "1" || refusal.header.Get(allowed) != origin {
		t.Errorf("the refusal's headers are %v", refusal.header)
	}
	strict.as("calm", "run", "").get("/v1/agents").want(http.StatusOK)

	preflight := func(server *apiServer, from string) http.Header {
		return server.withToken("").call(http.MethodOptions, "/v1/runs", "", "Origin", from,
			"Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "authorization,last-event-id").header
	}
	if got := preflight(strict, origin); got.Get(allowed) != origin || got.Get("Access-Control-Allow-Headers") != "authorization,last-event-id" {
		t.Errorf("a named origin got %v", got)
	}
	if other, unnamed := preflight(strict, "https://other.example.com"), preflight(plain, origin); other.Get(allowed)+unnamed.Get(allowed) != "" {
		t.Errorf("origins that were not named got %v and %v", other, unnamed)
	}

	c := plain.withToken(eager.token)
	const tooLarge = 32<<20 + 1
	c.finish(c.begin("POST /v1/agents/Any/runs", fmt.Sprint("Content-Length: ", tooLarge))).want(http.StatusRequestEntityTooLarge, "32 MiB")
	chunked := c.begin("POST /v1/agents/Any/runs", "Transfer-Encoding: chunked")
	_, err := fmt.Fprintf(chunked, "%x\r\n%s\r\n0\r\n\r\n", tooLarge, strings.Repeat(" ", tooLarge))
	must(t, err)
	c.finish(chunked).want(http.StatusRequestEntityTooLarge, "32 MiB")
}

func TestEachDevHasAnAPIAndATokenOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter})
	var clients []apiClient
	for range 2 {
		dev := p.awaitAPI(p.start("dev", "--ui", freeAddress(t), "--api", "0"))
		dev.says("API token")
		c := dev.withToken(regexp.MustCompile(`API token: +(\S+)`).FindStringSubmatch(dev.stdout.String())[1])
		c.post("/v1/agents/Greeter/runs?wait=1m", `{"message": "you"}`).want(http.StatusCreated, "Hello, you!")
		dev.withToken("").get("/v1/agents").want(http.StatusUnauthorized)
		clients = append(clients, c)
	}
	apiClient{t, clients[0].url, clients[1].token}.get("/v1/agents").want(http.StatusUnauthorized)
	p.orch("token", "list", "--json").wantReply("[]")
}
