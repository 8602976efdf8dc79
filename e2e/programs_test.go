//go:build unix

package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const greeter = `agent Greeter {
    model { provider: mock, name: "echo" }
    skill add(a: int, b: int = 1) -> int { return a + b }
    on message(text: str) -> str { return "Hello, {text}!" }
}
`

// modelBlock makes an agent use a test's model server, at a dollar for a million tokens.
func modelBlock(server *modeltest.Server) string {
	return fmt.Sprintf(`model {
        provider: openai, name: "scripted", base_url: %q, api_key: "test-key", max_tokens: 200
        pricing { input_per_mtok: 1, output_per_mtok: 1 }
    }`, server.URL)
}

// gate holds model requests until it is opened.
type gate struct {
	opened  chan struct{}
	arrived atomic.Int32
}

func newGate() *gate { return &gate{opened: make(chan struct{})} }

func (g *gate) open() { close(g.opened) }

func (g *gate) hold(r modeltest.Request) {
	g.arrived.Add(1)
	select {
	case <-g.opened:
	case <-r.Context.Done():
	}
}

// await waits until this many requests have come to the gate in all.
func (g *gate) await(p *process, requests int32) {
	p.t.Helper()
	p.until("a model request", func() bool { return g.arrived.Load() >= requests })
}

// counterProject has main.orch, which replies with its session's count of turns
// and the message. Its model holds the message "slow" at the gate.
func counterProject(t *testing.T) (*project, *gate) {
	t.Helper()
	g := newGate()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Text == "slow" {
			g.hold(r)
		}
		return modeltest.Reply{Text: r.Last().Text}
	})
	return newProject(t, files{"main.orch": `agent Counter {
    ` + modelBlock(server) + `
    state turns: int = 0
    on message(text: str) -> str {
        turns += 1
        let said = gen text
        return "{turns} {said}"
    }
}
`}), g
}

// startSlow starts a run of the counter, and waits until its model call is in flight.
func startSlow(p *project, g *gate, id string, flags ...string) *process {
	p.t.Helper()
	before := g.arrived.Load()
	running := p.start(append([]string{"run", "main.orch", "-t", "slow", "--id", id}, flags...)...)
	g.await(running, before+1)
	return running
}
