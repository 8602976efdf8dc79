//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// apiServer is an `orch api` that a test has started. Its runs need a worker of the same project.
type apiServer struct {
	*process
	project *project
	url     string // such as http://127.0.0.1:41234
}

var apiAddress = regexp.MustCompile(`API: +(\S+)\n`)

// startAPI starts an API process on a free port, and waits until it listens.
func (p *project) startAPI(flags ...string) *apiServer {
	p.t.Helper()
	return p.awaitAPI(p.start(append([]string{"api", "--listen", "127.0.0.1:0"}, flags...)...))
}

func (p *project) awaitAPI(started *process) *apiServer {
	p.t.Helper()
	p.t.Cleanup(func() {
		if log := started.stderr.String(); p.t.Failed() && log != "" {
			p.t.Logf("the API's log:\n%.4000s", log)
		}
	})
	started.until("the API's address", func() bool { return apiAddress.MatchString(started.stdout.String()) })
	return &apiServer{started, p, apiAddress.FindStringSubmatch(started.stdout.String())[1]}
}

// serveAPI deploys main.orch, and starts a worker and an API process.
func (p *project) serveAPI(flags ...string) (server *apiServer, worker *process) {
	p.t.Helper()
	p.orch("deploy", "main.orch").wantCode(0)
	worker = p.start("worker")
	return p.startAPI(flags...), worker
}

// createToken gives a new token's secret. The tenant may be empty.
func (p *project) createToken(name, role, tenant string) string {
	p.t.Helper()
	args := []string{"token", "create", name, "--role", role}
	if tenant != "" {
		args = append(args, "--tenant", tenant)
	}
	return strings.TrimSuffix(p.orch(args...).wantCode(0).stdout, "\n")
}

// apiClient calls one server with one token, or with none if that is empty.
type apiClient struct {
	t          testing.TB
	url, token string
}

// as gives a client with a new token.
func (s *apiServer) as(name, role, tenant string) apiClient {
	s.t.Helper()
	return s.withToken(s.project.createToken(name, role, tenant))
}

func (s *apiServer) withToken(token string) apiClient { return apiClient{s.t, s.url, token} }

// open sends a request, and leaves its answer to be read and closed. Headers come as a name and then its value.
func (c apiClient) open(method, path, body string, headers ...string) *http.Response {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	must(c.t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: 2 * patience}).Do(request)
	must(c.t, err)
	return response
}

// call sends a request, and reads its whole answer.
func (c apiClient) call(method, path, body string, headers ...string) apiReply {
	c.t.Helper()
	response := c.open(method, path, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	return apiReply{c.t, fmt.Sprintf("%s %s %.300s", method, path, body), response.StatusCode, response.Header, string(text)}
}

func (c apiClient) get(path string) apiReply {
	c.t.Helper()
	return c.call(http.MethodGet, path, "")
}

func (c apiClient) post(path, body string) apiReply {
	c.t.Helper()
	return c.call(http.MethodPost, path, body)
}

// apiReply is a whole answer. Its checks stop the test, and can be chained.
type apiReply struct {
	t       testing.TB
	request string
	status  int
	header  http.Header
	body    string
}

func (r apiReply) String() string {
	return fmt.Sprintf("%s\nstatus %d: %.4000s", r.request, r.status, r.body)
}

// want checks the status, and that the body has each part.
func (r apiReply) want(status int, parts ...string) apiReply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want status %d from %s", status, r)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Fatalf("want %q in the answer to %s", part, r)
		}
	}
	return r
}

func decodeReply[T any](r apiReply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		r.t.Fatalf("%v in the answer to %s", err, r)
	}
	return value
}
