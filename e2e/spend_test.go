//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const cent = policy.Dollar / 100

// greedyModel uses all the output that it is allowed. With a gate, it waits there first.
func greedyModel(t *testing.T, g *gate) *modeltest.Server {
	return modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if g != nil {
			g.hold(r)
		}
		return modeltest.Reply{Text: "words", Usage: policy.Tokens{Input: 20, Output: int64(r.MaxTokens)}}
	})
}

// spender calls gpt-4o, which the built-in table prices at $2.50 and $10 for a million tokens.
func spender(server *modeltest.Server, maxTokens int, settings, body string) files {
	return files{"main.orch": fmt.Sprintf(`agent Spender {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: "test-key", max_tokens: %d }
    policy { %s }
    skill drain(branch: int) -> int {
        var calls = 0
        try {
            while true {
                gen "branch {branch}"
                calls += 1
            }
        } catch e {
            if e.kind != "policy" { throw e }
        }
        return calls
    }
    on message(text: str) -> str {
        %s
    }
}
`, server.URL, maxTokens, settings, body)}
}

func spenderBill(server *modeltest.Server) policy.Money {
	tokens := server.Bill()
	return (250*cent*policy.Money(tokens.Input) + 10*policy.Dollar*policy.Money(tokens.Output)) / 1_000_000
}

func sharedBudget(branches int, limit string) string {
	var tasks []string
	for i := range branches {
		tasks = append(tasks, fmt.Sprintf("b%d: drain(%[1]d)", i))
	}
	return fmt.Sprintf("budget(spend: %s) { parallel { %s } }\nreturn \"drained\"", limit, strings.Join(tasks, ", "))
}

func TestSixteenBranchesShareOneBudget(t *testing.T) {
	t.Parallel()
	for _, maxTokens := range []int{100, 1000, 4096} {
		t.Run(fmt.Sprint(maxTokens), func(t *testing.T) {
			t.Parallel()
			server := greedyModel(t, nil)
			p := newProject(t, spender(server, maxTokens, "max_steps: 500", sharedBudget(16, "$0.05")))
			got := decode[report](p.orch("run", "main.orch", "-t", "go", "--json").wantCode(0))
			bill := spenderBill(server)
			t.Logf("billed $%s in %d calls", bill, got.Usage.Steps)
			if bill > 5*cent || bill < 35*cent/10 || got.Usage.Spend != bill || got.StoppedBy != "max_spend" {
				t.Errorf("the bill is $%s, and the run says %+v", bill, got)
			}
		})
	}
}

func TestOnlyCallsThatFitAreSent(t *testing.T) {
	t.Parallel()
	g := newGate()
	server := greedyModel(t, g)
	p := newProject(t, spender(server, 1000, "", sharedBudget(8, "$0.035"))) // a call costs a cent and a little
	running := p.start("run", "main.orch", "-t", "go", "--id", "eight")
	g.await(running, 3)
	if got := p.status("eight"); len(got.Pending) != 3 || g.arrived.Load() != 3 {
		t.Errorf("%d calls were sent before any settled: %+v", g.arrived.Load(), got)
	}
	g.open()
	running.wait().wantReply("drained")
	if bill := spenderBill(server); bill > 35*cent/10 {
		t.Errorf("the bill is $%s", bill)
	}
}

func TestUnattendedRunsStopAtFiveDollars(t *testing.T) {
	t.Parallel()
	server := greedyModel(t, nil)
	p := withDevServer(t, newProject(t, spender(server, 100_000, "max_steps: 8", `return "{drain(0)} calls"`))) // a dollar a call
	p.start("worker", "--agents", ".")
	wantResult(execute(t, p, "Spender", `"go"`, "-w", "alone").wait(), `"5 calls"`)
	if got, bill := p.status("alone"), spenderBill(server); bill > 500*cent || bill < 499*cent || got.Usage.Spend != bill || got.StoppedBy != "max_spend" {
		t.Errorf("the bill is $%s, and the run says %+v", bill, got)
	}
	p.orch("run", "main.orch", "-t", "go").wantReply("8 calls")
}

func TestCapAsksOnceForAllBranches(t *testing.T) {
	t.Parallel()
	server := greedyModel(t, nil)
	p := newProject(t, spender(server, 1000, "max_spend: $0.03, on_violation: ask", `parallel { a: drain(1), b: drain(2), c: drain(3) }
        return "unreached"`))
	running := p.start("run", "main.orch", "-t", "go", "--id", "thrifty")
	for i, verb := range []string{"approve", "deny"} {
		asked, allowed := p.announced(running, i+1), policy.Money(i+1)*3*cent
		if bill := spenderBill(server); len(asked) != 1 || asked[0].Kind != "policy" || bill > allowed || bill < allowed-cent {
			t.Fatalf("at a bill of $%s the requests are %+v", bill, asked)
		}
		p.orch(verb, "thrifty", asked[0].ID).wantCode(0)
	}
	running.wait().wantError(1, "(denied)", "max_spend")
	if bill := spenderBill(server); bill > 6*cent {
		t.Errorf("the bill is $%s", bill)
	}
}

func TestCapNeedsAPrice(t *testing.T) {
	t.Parallel()
	server := greedyModel(t, nil)
	source := spender(server, 1000, "max_spend: $1", "return gen text")["main.orch"]
	p := newProject(t, files{"main.orch": strings.Replace(source, `"gpt-4o"`, "env.MODEL", 1)})
	p.with("MODEL=gpt-4o-unheard-of").orch("run", "main.orch", "-t", "go").wantError(1, "pricing { input_per_mtok")
	p.orch("run", "main.orch", "-t", "go").wantError(1, "MODEL is not set")
	p.wantNoHome()
	got := decode[report](p.with("MODEL=gpt-4o-2024-08-06").orch("run", "main.orch", "-t", "go", "--json").wantCode(0))
	if got.Usage.Spend.String() != "0.01005" {
		t.Errorf("the usage is %+v", got.Usage)
	}
}

// The model server rejects a conversation in which a call has no result.
func TestChatGoesOnAfterABatchIsCutShort(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Last().Text, "again") {
			return modeltest.Reply{Text: "carried on"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "quick"}, {Name: "slow"}, {Name: "quick"}}}
	})
	p := newProject(t, files{"main.orch": "agent Batch {\n" + modelBlock(server) + `
    memory { conversation { enabled: true } }
    tool quick() -> str { "ok" }
    tool slow() -> str {
        sleep(1h)
        return "ok"
    }
    @timeout(2s)
    skill hurried(text: str) -> str { return delegate text with { tools: [quick, slow] } }
    on message(text: str) -> str {
        if text == "cancel" {
            try { return hurried(text) } catch e { return e.kind }
        }
        return budget(tool_calls: 1) { delegate text with { tools: [quick, slow] } }
    }
}`})
	p.pipe("exhaust\nagain\ncancel\nagain\n", "run", "main.orch").
		wantReply("[stopped by policy: max_tool_calls reached (1)]\ncarried on\ntimeout\ncarried on")
	if rejected := server.Rejected(); len(rejected) != 0 {
		t.Errorf("the model rejected %v", rejected)
	}
}
