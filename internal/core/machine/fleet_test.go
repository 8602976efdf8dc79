package machine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

func TestAWideMapStartsItsItemsAsWorkersBecomeFree(t *testing.T) {
	s := start(t, probe("policy { max_steps: 9999 }", `(0..2000).map((i) => gen "{i}", concurrency: 2000) == (0..2000).map((i) => "{i}")`))
	s.restores = false
	echo, most := script(), 0
	s.expect(func(e effect.Effect) effect.Result {
		most = max(most, len(s.open))
		return echo(e)
	}, "true")
	if most != 256 {
		t.Errorf("at most %d calls were open at once", most)
	}
}

func TestItemsThatOnlyWaitAreAllStarted(t *testing.T) {
	s := start(t, probe("policy { max_steps: 9999 }", `(0..600).map((i) => { gen "{i}"; sleep(1h) }, concurrency: 600).length`))
	s.restores = false
	s.expect(script(), "600")
	if s.now != 3600_000 {
		t.Errorf("the sleeps ended after %d ms, so they did not all overlap", s.now)
	}
}

func TestOnlyATimeoutWithNothingUnderWayIsIdle(t *testing.T) {
	s := start(t, probe("@timeout(5s)\nskill ask(q: str) -> str { gen q }", `parallel { a: ask("slow"), b: ask("held") }`))
	s.run()
	deadlines, calls := s.named(effect.DeadlineName), s.named("gen")
	if idle := s.IdleDeadlines([]int{deadlines[0].Step, deadlines[1].Step, calls[0].Step}); !slices.Equal(idle, []int{deadlines[1].Step}) {
		t.Fatalf("the idle deadlines are %v", idle)
	}
	s.Extend(deadlines[1].Step, 700)
	for _, e := range s.Waiting() {
		if want := map[int]int64{deadlines[0].Step: 5000, deadlines[1].Step: 5700}[e.Step]; e.Timer != nil && e.Timer.Until != want {
			t.Errorf("step %d is due at %d, want %d", e.Step, e.Timer.Until, want)
		}
	}
}

func TestWhatWasSpentBeforeAResetCountsAgainstTheCap(t *testing.T) {
	s := start(t, probe("policy { max_spend: $0.05 }", `gen "a"`))
	first := s.run()[0]
	s.NoteReset("run-id", policy.Usage{Spend: policy.Dollar / 20})
	s.answer(first, effect.Result{Unsent: true})
	s.expect(script(), "policy: max_spend reached ($0.05)")
	if usage := s.Totals().Usage; usage.Spend != policy.Dollar/20 || usage.Unconfirmed != 0 {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestReadingManyLargeResultsIsNoRunaway(t *testing.T) {
	s := start(t, probe("use files", `(0..2).map((i) => read_file("big").length, concurrency: 2).sum()`))
	s.restores = false
	s.expect(func(effect.Effect) effect.Result {
		s.Idle = 999_999_999 // as if the results before had been large
		return gives(`"abc"`)
	}, "6")
}

func TestARequestAfterAResetHasAnIDOfItsOwn(t *testing.T) {
	s := start(t, probe("", `approve("a")`))
	s.NoteReset("0000-3f2c", policy.Usage{})
	if id := s.run()[0].Approval.ID; id != "a1-3f2c" {
		t.Errorf("its ID is %s", id)
	}
}

func TestATimeoutIsThrownOnlyOnceItsWriteHasStopped(t *testing.T) {
	s := start(t, probe("policy { allow_shell: always }\n@timeout(1s)\ntool slow() { shell(\"sleep 9\") }", `try { slow() } catch e { shell("echo {e.kind}") }`))
	open := s.run()
	if after := s.answer(open[0], effect.Result{}); len(s.named("shell")) != 1 {
		t.Fatalf("it went on to %+v while the command ran", after)
	}
	if next := s.answer(open[1], effect.Result{Lost: "it was cancelled"}); len(next) != 1 || !strings.Contains(next[0].Summary, "timeout") {
		t.Errorf("it went on to %+v", next)
	}
}
