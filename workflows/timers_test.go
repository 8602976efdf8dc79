package workflows_test

import (
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

const echoModel = `{ provider: mock, name: "echo" }`

// countTimers gives how many timers a run sets.
func (s *skipping) countTimers() *int {
	timers := new(int)
	s.SetOnTimerScheduledListener(func(_ string, delay time.Duration) {
		if delay > time.Millisecond { // A shorter one only ends a workflow task.
			*timers++
		}
	})
	return timers
}

func TestCallsWithATimeoutShareOneTimer(t *testing.T) {
	s := newSkipping(t, agent(echoModel, `@timeout(1h) skill read(n: int) -> str { return gen "page {n}" }`,
		`return "{(1..=15).map(read, concurrency: 3).length}"`))
	timers := s.countTimers()
	if reply, _ := s.run(); reply != "15" || *timers != 1 {
		t.Errorf("got %q with %d timers", reply, *timers)
	}
}

func TestOnlyTheLastOfManyRequestsGetATimerEach(t *testing.T) {
	const requests = 100
	s := newSkipping(t, agent(echoModel, "", `return "{(1..=100).map((n) => approve("item {n}"), concurrency: 100).length}"`))
	timers := s.countTimers()
	for i := range requests {
		s.RegisterDelayedCallback(func() {
			s.SignalWorkflow(contract.ApprovalSignal, effect.Answer{ID: s.progress.Approvals[0].ID, Approve: true})
		}, time.Duration(i+1)*time.Minute)
	}
	// One stands for 20 or more, and each of the last 19 is named in turn.
	if reply, _ := s.run(); reply != "100" || *timers != 1+19 {
		t.Errorf("got %q with %d timers", reply, *timers)
	}
}
