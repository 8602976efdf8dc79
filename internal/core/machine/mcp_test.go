package machine_test

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

const (
	gatedServer   = `use mcp("serve") as db`
	allowedServer = "policy { allow_mcp: true }\n" + gatedServer
)

var serverTools = gives(`[{"name":"db_add_row","remote":"add-row","host":"mcp:db","never_again":true,"external":true,
	"args_schema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}}]`)

func TestBranchesShareOneLaunchAndOneListing(t *testing.T) {
	s := start(t, probe(gatedServer, `let all = parallel { a: db_add_row(n: 1), b: db_add_row(n: 2) }
		return "{all.a}{all.b}"`))
	s.expect(script(decides(true), serverTools, gives(`"x"`), gives(`"x"`)), "xx")
	call := s.named("db_add_row")[0].Tool
	if len(s.named("mcp.connect")) != 1 || call.Tool != "add-row" || call.Pack != effect.MCPPack || !call.NeverAgain {
		t.Errorf("the effects were %+v", s.issued)
	}
}

func TestServerFaultsReachTheProgram(t *testing.T) {
	down := effect.Result{Error: &effect.Failure{Kind: "tool", Message: "down"}}
	for _, c := range []struct {
		members, args, want string
		results             []effect.Result
	}{
		{gatedServer, "n: 1", "denied 1", []effect.Result{decides(false), decides(true), serverTools, gives("1")}},
		{gatedServer, "n: 1", "tool 1", []effect.Result{decides(true), down, serverTools, gives("1")}},
		{allowedServer, `n: "one"`, "argument 1", []effect.Result{serverTools, gives("1")}},
		{allowedServer, "n: 1", "unknown_outcome 1", []effect.Result{serverTools, {Lost: "it died"}, gives("1")}},
	} {
		start(t, probe(c.members, `var first = ""
			try { db_add_row(`+c.args+`) } catch e { first = e.kind }
			return "{first} {db_add_row(n: 2)}"`)).expect(script(c.results...), c.want)
	}
	start(t, probe(allowedServer, "db_other()")).expect(script(serverTools), "tool: there is no tool db_other")
}

func TestModelIsOfferedAServersToolsAndSeesTheirResultsFenced(t *testing.T) {
	for _, with := range []string{"", " with { tools: [db] }", " with { tools: [db_add_row] }"} {
		s := start(t, probe(allowedServer, "return delegate text"+with))
		if got := describe(s.finish(script(serverTools, calls("db_add_row", `{"n":1}`), gives(`"added"`)))); !strings.Contains(got, "<<<external>>>") {
			t.Errorf("the model was shown %s", got)
		}
	}
}

func TestUnusedServerIsNotLaunched(t *testing.T) {
	start(t, probe(gatedServer+"\nuse calculator", "return delegate text with { tools: [calculator] }")).expect(script(says("done")), "done")
}
