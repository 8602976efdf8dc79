package worker_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/packs/skill"
	"github.com/orchard/orchard/worker"
)

const clerk = `agent Clerk {
    model { provider: mock, name: "echo" }
    use loud
    policy { allow_shell: always }
    skill add(a: int, b: int = 1) -> int { return a + b }
    skill command() -> str { return shell("echo hi") }
    on message(text: str) -> str {
        approve("shout {text}")
        return shout(text)
    }
}
`

type shoutArgs struct {
	Text string `json:"text"`
}

var loud = skill.Pack{Name: "loud", Skills: []skill.Skill{
	skill.Func("shout", "Says it in capitals.", func(_ context.Context, args shoutArgs) (string, error) { return strings.ToUpper(args.Text), nil }),
}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isolate hides the developer's own settings.
func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "ORCH_") {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	t.Setenv("TEMPORAL_CONFIG_FILE", filepath.Join(t.TempDir(), "none.toml"))
}

// connect starts Temporal's development server, and connects to it.
func connect(ctx context.Context, t *testing.T) *worker.Client {
	isolate(t)
	if _, err := exec.LookPath("temporal"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("install Temporal's CLI, such as conda-forge's temporalio-cli")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	host, port, err := net.SplitHostPort(listener.Addr().String())
	must(t, err)
	server := exec.CommandContext(t.Context(), "temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	config := worker.Config{Address: listener.Addr().String(), Home: t.TempDir(), Packs: []skill.Pack{loud}}
	for ; ; time.Sleep(50 * time.Millisecond) {
		client, err := worker.Connect(ctx, config)
		if err == nil {
			t.Cleanup(client.Close)
			return client
		}
		if ctx.Err() != nil {
			t.Fatal(err)
		}
	}
}

func TestConnectNeedsAServer(t *testing.T) {
	isolate(t)
	if _, err := worker.Connect(t.Context(), worker.Config{Home: t.TempDir()}); err == nil || !strings.Contains(err.Error(), "TEMPORAL_ADDRESS") {
		t.Fatalf("got %v", err)
	}
}

func TestDeployServeStartAnswerAndWait(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
	defer stop()
	client, path := connect(ctx, t), filepath.Join(t.TempDir(), "clerk.orch")
	must(t, os.WriteFile(path, []byte(strings.Replace(clerk, "a + b", "a + c", 1)), 0o600))
	if _, err := client.Deploy(ctx, path); err == nil || !strings.Contains(err.Error(), "clerk.orch:5:") {
		t.Fatalf("a bad program gave %v", err)
	}
	must(t, os.WriteFile(path, []byte(clerk), 0o600))
	agent, err := client.Deploy(ctx, path)
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- client.Serve(ctx, worker.ServeOptions{}) }()

	run := func(r worker.Request) (string, error) {
		r.Agent = agent
		id, err := client.Start(ctx, r)
		must(t, err)
		result, err := client.Wait(ctx, id)
		return string(result), err
	}
	for _, args := range []string{`{"a": 2, "b": 5}`, `{"a": 100}`} {
		if sum, err := run(worker.Request{ID: "once", Skill: "add", Args: []byte(args)}); sum != "7" || err != nil {
			t.Errorf("%s gave %s, %v; want the first run's result", args, sum, err)
		}
	}
	for says, bad := range map[string]worker.Request{
		"has no skill":      {Agent: agent, Skill: "subtract"},
		"The skill is add(": {Agent: agent, Skill: "add", Args: []byte(`{"a": "two"}`)},
	} {
		if id, err := client.Start(ctx, bad); id != "" || err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v gave %q, %v; want a refusal with %q", bad, id, err, says)
		}
	}
	_, err = run(worker.Request{Skill: "command"})
	if failure, ok := errors.AsType[*worker.RunError](err); !ok || failure.Status != "failed" || !strings.Contains(failure.Message, "allow-shell") {
		t.Errorf("the ceiling should refuse a command: %v", err)
	}

	id, err := client.Start(ctx, worker.Request{Agent: agent, Text: "oak"})
	must(t, err)
	var open []worker.Approval
	for ; len(open) == 0; time.Sleep(20 * time.Millisecond) {
		open, err = client.Approvals(ctx, id)
		must(t, err)
	}
	if !strings.Contains(open[0].Summary, "shout oak") {
		t.Errorf("the request is %+v", open[0])
	}
	if _, err := client.Steer(ctx, id, "louder", "operator"); err == nil || !strings.Contains(err.Error(), "no delegation") {
		t.Errorf("steering a run that has no delegation gave %v", err)
	}
	for _, want := range []worker.Fate{worker.Kept, worker.Duplicate} {
		// A slow worker may not have read it yet.
		if fate, err := client.Send(ctx, id, worker.Event{Name: "paid", Value: []byte("1"), ID: "once"}); err != nil || fate != want && fate != worker.Sent {
			t.Errorf("the event is %s (%v), want %s", fate, err, want)
		}
	}
	must(t, client.Answer(ctx, id, open[0].ID, true, "operator"))
	if err := client.Answer(ctx, id, open[0].ID, false, "operator"); err == nil {
		t.Error("an answer was contradicted")
	}
	if result, err := client.Wait(ctx, id); string(result) != `"OAK"` || err != nil {
		t.Errorf("got %s, %v", result, err)
	}
	stop()
	must(t, <-served)
}
