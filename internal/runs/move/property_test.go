package move

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

const propertyMembers = `policy { max_steps: 9999, max_requests_per_run: 9999, provider_wait: 2s }
state turns: int = 0
tool look() -> str { http.get("https://a.test/look") }
@unsafe
tool pay(n: int) -> str { http.post("https://a.test/pay/{n}") }
skill inner() -> str { delegate "look 2" }
@timeout(1s)
skill hurried(n: int) -> str { gen "quick {n}"; sleep(2s); "late" }`

// writer makes a random program whose result tells the order in which its branches ended.
type writer struct {
	*rand.Rand
	made int
}

func (w *writer) expression(depth int) string {
	w.made++
	n := w.made
	if depth == 0 {
		return []string{
			fmt.Sprintf(`gen "ask %d"`, n), `gen "the same"`, fmt.Sprintf(`http.get("https://a.test/%d")`, n), fmt.Sprintf(`pay(%d)`, n),
			`delegate "skill_inner 1"`, fmt.Sprintf(`sleep(%dms)`, 1000*n), fmt.Sprintf(`approve("go on %d")`, n), fmt.Sprintf(`hurried(%d)`, n),
		}[w.IntN(8)]
	}
	a, b := w.noted(depth-1), w.noted(w.IntN(depth))
	return []string{
		fmt.Sprintf(`parallel { a: %s, b: %s }`, a, b),
		fmt.Sprintf(`[%s, %s]`, a, b),
		fmt.Sprintf(`(0..3).map((local%d) => %s, concurrency: 2)`, n, a),
		fmt.Sprintf(`budget(steps: 2) { [%s, %s] }`, a, b),
	}[w.IntN(4)]
}

func (w *writer) noted(depth int) string { return "localNote(() => " + w.expression(depth) + ")" }

func (w *writer) program() string {
	return agent(propertyMembers, `turns += 1
		var localLog = []
		let localNote = (localWork) => {
			var localSeen = ""
			try { localSeen = "{localWork()}" } catch localError { localSeen = localError.kind }
			emit localSeen
			localLog = localLog + [localSeen]
			localSeen
		}
		`+w.noted(3)+"\n[turns, localLog]")
}

// beginSeeded gives a run whose results, faults and order depend only on the seed and on what is asked.
func beginSeeded(t *testing.T, source string, seed uint64) *run {
	chance := func(e effect.Effect) uint64 {
		sum := hashOf(fmt.Sprint(seed, e.Name, keyOf(e, e.Until())))
		return binary.BigEndian.Uint64(sum[:])
	}
	r := begin(t, source, func(e effect.Effect) effect.Result {
		switch {
		case chance(e)%7 != 0:
			return kindWorld(e)
		case e.Model != nil:
			return effect.Result{Fault: &effect.ModelFault{Message: "refused"}}
		case e.Approval != nil:
			return effect.Result{Answer: &effect.Answer{}}
		}
		return effect.Result{Lost: "it died"}
	})
	r.order = chance
	return r
}

func TestARunMovedAtAnyPauseKeepsEveryStep(t *testing.T) {
	for seed := range uint64(40) {
		w := &writer{Rand: rand.New(rand.NewPCG(seed, 0))}
		source := w.program()
		copied := "// moved down\n\n" + strings.ReplaceAll(strings.ReplaceAll(source, "\n", "\n\n"), "local", "renamed")
		straight := beginSeeded(t, source, seed)
		want := straight.finish()

		// One run is moved at every pause, so each plan also rests on all the plans before it.
		moved := beginSeeded(t, source, seed)
		calls := 0
		for pause := 0; moved.advance(min(pause, 1)) && !moved.IsEnding(); pause++ {
			calls += len(moved.served)
			waiting := waitsOf(moved)
			report := moved.mustMove([]string{source, copied}[w.IntN(2)], contract.Move{})
			if report.KeptSteps != report.Steps || report.KeptSpend != report.Spend || !slices.Equal(waitsOf(moved), waiting) {
				t.Fatalf("seed %d, pause %d: %+v\nwaited for %q\nand now for %q\n%s", seed, pause, report, waiting, waitsOf(moved), source)
			}
		}
		got := moved.finish()
		if calls += len(moved.served); got != want || calls != len(straight.served) || moved.Totals().Usage != straight.Totals().Usage {
			t.Fatalf("seed %d: got %s after %d calls, with %+v\nwant %s after %d, with %+v\n%s",
				seed, got, calls, moved.Totals().Usage, want, len(straight.served), straight.Totals().Usage, source)
		}
	}
}

// waitsOf lists what must carry over exactly: the steps of tool calls, and the IDs and moments of waits.
func waitsOf(r *run) (waits []string) {
	for _, e := range r.Waiting() {
		if e.Tool != nil || e.Until() != 0 {
			waits = append(waits, fmt.Sprint(e.Step, " ", e.Name, " ", e.Until()))
		}
	}
	return waits
}
