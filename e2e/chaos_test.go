//go:build unix

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/testkit/nemesis"
)

const (
	// seedsAtOnce share a cluster. A storm mostly waits, so this many fit on two cores.
	seedsAtOnce = 7
	// calmPatience is how long runs may take to end after a storm. Like patience, it measures nothing.
	calmPatience = 5 * time.Minute
)

// stormSize is how long faults and new turns keep coming, and in how many sessions.
type stormSize struct {
	lasts    time.Duration
	sessions int
}

// Not parallel: its workers must get some work done between faults.
func TestNemesis(t *testing.T) {
	size, seeds := stormSize{25 * time.Second, 2}, "1-3"
	if atFullSize(t, "twenty seeds with storms of two minutes") {
		size, seeds = stormSize{2 * time.Minute, 3}, "1-20"
	}
	for group := range slices.Chunk(parseSeeds(t, cmp.Or(os.Getenv("ORCH_TEST_SEEDS"), seeds)), seedsAtOnce) {
		t.Run(fmt.Sprint("from ", group[0]), func(t *testing.T) { runStorms(t, group, size) })
	}
}

// parseSeeds reads a list such as 3,10-14.
func parseSeeds(t *testing.T, list string) (seeds []uint64) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(item, "-")
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			t.Fatalf("ORCH_TEST_SEEDS is %q, and not a list such as 3,10-14", list)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	slices.Sort(seeds)
	return slices.Compact(seeds)
}

// runStorms runs a storm for each seed on one cluster, whose servers each crash once in the middle of them.
func runStorms(t *testing.T, seeds []uint64, size stormSize) {
	c := newCluster(t)
	var (
		prepared, running sync.WaitGroup
		crashed           atomic.Bool
	)
	prepared.Add(len(seeds))
	for _, seed := range seeds {
		running.Go(func() {
			ready := sync.OnceFunc(prepared.Done)
			defer ready() // the subtest may fail early, or be filtered out
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				s := newStorm(t, c, seed, size, &crashed)
				ready()
				prepared.Wait()
				s.judge(s.rage())
			})
		})
	}
	defer running.Wait()
	prepared.Wait()
	time.Sleep(size.lasts * 2 / 5)
	crashed.Store(true)
	c.database.Stop()
	c.database.Start()
	crashed.Store(false)
	time.Sleep(size.lasts * 2 / 5)
	crashed.Store(true)
	c.restartTemporal()
	crashed.Store(false)
}

// storm is one seed's fleet, its outside world, and all that is done to them.
type storm struct {
	tenant
	seed  uint64
	size  stormSize
	plan  nemesis.Plan
	world *chaosWorld
	crew  *crew
}

func newStorm(t *testing.T, c *cluster, seed uint64, size stormSize, crashed *atomic.Bool) *storm {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed. This draws the same faults again, though not the same timing:\n"+
				"ORCH_TEST_LONG=%s ORCH_TEST_SEEDS=%[1]d go test ./e2e -count=1 -run 'TestNemesis$'", seed, cmp.Or(os.Getenv("ORCH_TEST_LONG"), "0"))
		}
	})
	s := &storm{seed: seed, size: size, plan: nemesis.Draw(seed, size.lasts), world: newChaosWorld(t)}
	s.tenant = c.newTenant(t, s.world.program)
	s.crew = newCrew(s.tenant, s.world, s.plan.Lack, crashed)
	return s
}

// rage does all that the seed says, waits for the runs to end, and gives the log.
func (s *storm) rage() nemesis.Log {
	ctx, cancel := context.WithTimeout(s.t.Context(), s.size.lasts+calmPatience)
	defer cancel()
	s.world.startClock()
	var keeping, acting sync.WaitGroup
	keeping.Go(func() { s.crew.keepUp(ctx) })
	for _, fault := range s.plan.Faults {
		acting.Go(func() {
			time.Sleep(fault.At)
			s.crew.suffer(fault)
		})
	}
	for session := range s.size.sessions {
		acting.Go(func() { s.converse(ctx, session) })
	}
	acting.Wait()
	// A worker that has just woken needs a moment to do its harm.
	time.Sleep(2 * time.Second)
	cancel()
	keeping.Wait()
	log := s.world.snapshot()
	log.Sessions = s.readSessions()
	return log
}

func (s *storm) sessionName(session int) string { return fmt.Sprintf("s%d-%c", s.seed, 'a'+session) }

func (s *storm) readSessions() map[string]nemesis.Session {
	sessions := map[string]nemesis.Session{}
	for i := range s.size.sessions {
		name := s.sessionName(i)
		held := decode[struct {
			State        struct{ Stamps []string }
			Facts        map[string]string
			Conversation []struct{ Role, Text string }
		}](s.orch("memory", "Chaos", "--session", name, "--json").wantCode(0))
		session := nemesis.Session{Stamps: held.State.Stamps, Facts: held.Facts}
		for i, message := range held.Conversation {
			// The note that a lost turn leaves of its payments is no commit.
			if i+1 < len(held.Conversation) && strings.HasPrefix(held.Conversation[i+1].Text, "[This turn did not finish") {
				continue
			}
			if message.Role == "user" {
				session.Goals = append(session.Goals, chaosRun.FindString(message.Text))
			}
		}
		sessions[name] = session
	}
	return sessions
}
