package machine_test

import (
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

func TestAWaiterSleepsUntilItIsWoken(t *testing.T) {
	s := start(t, probe("state n: int = 0", "n = 1"))
	s.Began = 42
	begin := s.run()[0]
	wait := s.answer(begin, effect.Result{Session: &effect.Session{LockedBy: "other"}})[0]
	const year = 365 * 24 * 3600 * 1000
	if begin.Begin.Began != 42 || !wait.Timer.Wakeable || wait.Timer.Until < year {
		t.Fatalf("it asked %+v, and waits %+v", begin.Begin, wait.Timer)
	}
	again := s.answer(wait, effect.Result{})[0]
	commit := s.answer(again, effect.Result{Session: &effect.Session{Version: 7}})[0].Commit
	if commit.Version == nil || *commit.Version != 7 || !commit.Release {
		t.Errorf("it commits %+v", commit)
	}
}

func TestARunGivesItsSessionUpHoweverItEnds(t *testing.T) {
	releasesOnce := func(s *session, want string) {
		t.Helper()
		s.expect(func(e effect.Effect) effect.Result {
			if e.Name == "session.release" {
				return effect.Result{Lost: "which does not change the outcome"}
			}
			return script()(e)
		}, want)
		if released := s.named("session.release"); len(released) != 1 || !released[0].Commit.Abandon || released[0].Commit.State != nil {
			t.Errorf("%s: released %+v", want, released)
		}
	}
	releasesOnce(start(t, probe("state n: int = 0", `n = 1; throw {kind: "mine", message: "x"}`)), "mine: x")
	for _, holder := range []string{"", "other"} {
		s := start(t, probe("state n: int = 0", "n = 1; sleep(1h)"))
		s.answer(s.run()[0], effect.Result{Session: &effect.Session{LockedBy: holder}})
		s.Cancel()
		releasesOnce(s, "canceled: ")
	}

	stateless := start(t, probe("", `throw "x"`))
	stateless.finish(script())
	if len(stateless.issued) != 0 {
		t.Errorf("a run with nothing to give up asked for %+v", stateless.issued)
	}
}
