package machine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// TestValuesNeverAlias runs random assignments, joins and in-place updates beside a model that copies everything.
func TestValuesNeverAlias(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		model := [][][]int{{{0}}, {{1}}, {{2}}}
		copyOf := func(rows [][]int) (copied [][]int) {
			for _, row := range rows {
				copied = append(copied, slices.Clone(row))
			}
			return copied
		}
		lines := []string{"var v0 = [[0]]; var v1 = [[1]]; var v2 = [[2]]; let captured = () => v2"}
		for n := range 40 {
			a, b := random.IntN(3), random.IntN(3)
			i, j := random.IntN(len(model[a])), random.IntN(len(model[b]))
			var line string
			switch random.IntN(8) {
			case 0:
				line, model[a] = fmt.Sprintf("v%d = v%d", a, b), copyOf(model[b])
			case 1:
				line, model[a] = fmt.Sprintf("v%d = v%d + [[%d]]", a, b, n), append(copyOf(model[b]), []int{n})
			case 2:
				line, model[a][i] = fmt.Sprintf("v%d[%d] = v%d[%d]", a, i, b, j), slices.Clone(model[b][j])
			case 3:
				line, model[a][i] = fmt.Sprintf("v%d[%d] += [%d]", a, i, n), append(model[a][i], n)
			case 4:
				line, model[a] = fmt.Sprintf("v%d += [v%d.last()]", a, b), append(model[a], slices.Clone(model[b][len(model[b])-1]))
			case 5:
				line, model[a] = fmt.Sprintf("v%d = captured()", a), copyOf(model[2])
			default:
				line, model[a][i][0] = fmt.Sprintf("v%d[%d][0] = v%d[%d][0] + 1", a, i, b, j), model[b][j][0]+1
			}
			lines = append(lines, line)
		}
		s := start(t, probe("", strings.Join(append(lines, "[v0, v1, v2]"), "\n")))
		s.restores, s.slice = seed%4 == 0, int64(20+random.IntN(100))
		if got, want := s.finish(script()).Text, strings.ReplaceAll(fmt.Sprint(model), " ", ","); got != want {
			t.Fatalf("seed %d: got %s, want %s\n%s", seed, got, want, strings.Join(lines, "\n"))
		}
	}
}

// nesting writes a random program. Each prompt names the budgets around it, so that the
// test can keep a bill for each of them without asking the machine.
type nesting struct {
	*rand.Rand
	skills []string
	caps   []struct{ microDollars, steps int64 }
}

func (n *nesting) expression(depth int) string {
	inner := func() string { return n.expression(depth - 1) }
	choice := n.IntN(10)
	if depth == 0 {
		choice = 9
	}
	switch choice {
	case 0, 1:
		id := len(n.caps)
		n.caps = append(n.caps, struct{ microDollars, steps int64 }{2000 + n.Int64N(60000), 1 + n.Int64N(12)})
		limits := fmt.Sprintf("spend: $0.000001 * %d, steps: 0 + %d", n.caps[id].microDollars, n.caps[id].steps)
		return fmt.Sprintf(`budget(%s) { let path = "{path}%d@{fresh()},"; %s }`, limits, id, inner())
	case 2, 3:
		return fmt.Sprintf("parallel { a: %s, b: %s, c: %s }", inner(), inner(), inner())
	case 4:
		return fmt.Sprintf("if true { let f = spawn (%s); let g = spawn (%s); [%s, await f] }", inner(), inner(), inner())
	case 5:
		return fmt.Sprintf("(retry(2) { %s } until (v) => false)", inner())
	case 6:
		return fmt.Sprintf("if true { try { %s } catch e { e.kind } }", inner())
	case 7, 8:
		body := inner()
		name := fmt.Sprint("s", len(n.skills))
		n.skills = append(n.skills, fmt.Sprintf("%sskill %s(path: str) { %s }", []string{"", "@timeout(2s) "}[n.IntN(2)], name, body))
		return fmt.Sprintf("(delegate path with { tools: [%s] })", name)
	}
	return "(gen path)"
}

func TestNoScopePassesItsCap(t *testing.T) {
	var totalBilled policy.Money
	for seed := range uint64(250) {
		n := &nesting{Rand: rand.New(rand.NewPCG(seed, 2))}
		body := `let path = "top,"; ` + n.expression(4)
		members := "policy { max_spend: $0.20, max_steps: 60, max_delegate_depth: 9 }\nmemory { conversation { enabled: false } }\n" +
			"state entries: int = 0\nskill fresh() -> int { entries += 1; entries }\n" + strings.Join(n.skills, "\n")
		s := start(t, probe(members, body))
		s.restores = false
		billed, replies := map[string]policy.Money{}, map[string]int64{}
		for s.run(); s.Outcome() == nil; {
			if len(s.open) == 0 {
				t.Fatalf("seed %d: stuck", seed)
			}
			e := s.open[n.IntN(len(s.open))]
			result := script()(e)
			if e.Model != nil {
				result = n.reply(e.Model, billed, replies)
			}
			s.restores = n.IntN(4) == 0
			s.answer(e, result)
		}
		if kind := s.Outcome().Kind; kind == "concurrency" || kind == "runtime" || kind == "type" {
			t.Fatalf("seed %d: %s\n%s\n%s", seed, describe(s.Outcome()), members, body)
		}
		for entry, spend := range billed {
			limit := struct{ microDollars, steps int64 }{200_000, 60}
			var id int
			if _, err := fmt.Sscanf(entry, "%d@", &id); err == nil {
				limit = n.caps[id]
			}
			if spend > policy.Money(limit.microDollars*1e6) || replies[entry] > limit.steps {
				t.Fatalf("seed %d: %s was billed $%s for %d steps, past %+v", seed, entry, spend, replies[entry], limit)
			}
		}
		progress := s.Progress()
		if usage := progress.Usage; usage.Spend > billed["top"] || usage.Spend+usage.Unconfirmed < billed["top"] || len(progress.Budgets) > 0 {
			t.Fatalf("seed %d: billed $%s, but the run ended with %+v", seed, billed["top"], progress)
		}
		totalBilled += billed["top"]
	}
	if totalBilled < 5*policy.Dollar {
		t.Errorf("the programs spent only $%s, too little to test a cap", totalBilled)
	}
}

// reply bills a token for each byte and all the output allowed, also for attempts that it then loses.
func (n *nesting) reply(call *effect.ModelCall, billed map[string]policy.Money, replies map[string]int64) effect.Result {
	luck := n.IntN(12)
	if luck == 0 {
		return effect.Result{Fault: &effect.ModelFault{Status: 503, Retryable: true}}
	}
	path := call.Messages[0].Text
	tokens := policy.Tokens{Input: int64(len(call.System) + len(path)), Output: int64(call.MaxTokens)}
	for entry := range strings.SplitSeq(strings.TrimSuffix(path, ","), ",") {
		if billed[entry] += microDollar.Cost(tokens); luck > 1 {
			replies[entry]++
		}
	}
	if luck == 1 {
		return effect.Result{Lost: "the worker died"}
	}
	result := says("done")
	if len(call.Tools) > 0 && len(call.Messages) == 1 {
		result = calls(call.Tools[0].Name, fmt.Sprintf(`{"path": %q}`, path))
	}
	result.Reply.Tokens = tokens
	return result
}
