//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/testkit/faultproxy"
)

// costlySkills each make one call that must not be made twice, and give the length of its reply.
const costlySkills = `
    skill ask(text: str) -> str { "{(gen text).length}" }
    skill post(text: str) -> str { try { "{pay(text).length}" } catch e { e.kind } }`

// beginCostlyCalls runs both of costlySkills, and returns once their calls, which must be held, have arrived.
func (s scene) beginCostlyCalls(text string) (runs []string) {
	s.t.Helper()
	ask := s.begin("ask", text)
	post := s.begin("post", text)
	s.await("the calls of "+ask+" and "+post, func() bool {
		calls := s.calls()
		// A starved server can lose a task on its way to a worker, and a never-again call then ends unsent.
		if s.describe(post).GetWorkflowExecutionInfo().GetCloseTime() != nil && !slices.Contains(s.calls(), "/pay/"+text) {
			s.t.Logf("%s ended before its call, and begins again", post)
			s.begin("post", text)
		}
		return slices.Contains(calls, text) && slices.Contains(calls, "/pay/"+text)
	})
	return []string{ask, post}
}

// hiccupCostsNothing has two calls end during a fault of 5 s, and two more outlast it.
func hiccupCostsNothing(fault func(*faultproxy.Proxy) (heal func())) func(*testing.T, *cluster) {
	return func(t *testing.T, c *cluster) {
		s := newScene(t, c, "ok", "", costlySkills)
		proxied, link := s.behindProxies()
		equippedWorker(proxied)
		releaseShort := s.hold("short", "/pay/short")
		releaseLong := s.hold("long", "/pay/long")
		runs := slices.Concat(s.beginCostlyCalls("short"), s.beginCostlyCalls("long"))

		time.Sleep(3 * time.Second) // so that a heartbeat falls due during the fault
		heal := fault(link.temporal)
		time.Sleep(time.Second)
		releaseShort()
		time.Sleep(4 * time.Second)
		heal()
		time.Sleep(10 * time.Second) // so that the long calls need a heartbeat after it
		releaseLong()

		for _, id := range runs {
			wantOutcome(t, s.server, id, "2")
		}
		s.wantCalls("/pay/long", "/pay/short", "long", "short")
	}
}

func longCallMakesFewHeartbeats(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "", costlySkills)
	worker := equippedWorker(s.project)
	heartbeats := func() float64 {
		return worker.metric("temporal_request_total", `operation="RecordActivityTaskHeartbeat"`)
	}
	release := s.hold("long")
	id := s.begin("ask", "long")
	s.awaitCalls(worker, 1)
	before := heartbeats()
	time.Sleep(20 * time.Second)
	made := heartbeats() - before
	release()
	wantOutcome(t, s.server, id, "2")
	s.wantCalls("long")
	if made < 1 || made > 4 {
		t.Errorf("a call of 20 s made %v heartbeats, want 1 to 4", made)
	}
}

func storeOutageLosesNoLargeResult(t *testing.T, c *cluster) {
	const tooLargeForHistory = 40_000
	s := newScene(t, c, prose(7, tooLargeForHistory), "", costlySkills)
	proxied, link := s.behindProxies()
	equippedWorker(proxied)
	release := s.hold("large", "/pay/large")
	runs := s.beginCostlyCalls("large")

	heal := link.store.Cut()
	release()
	time.Sleep(25 * time.Second) // the store's own patience is 15 s
	heal()

	for _, id := range runs {
		wantOutcome(t, s.server, id, fmt.Sprint(tooLargeForHistory))
	}
	s.wantCalls("/pay/large", "large")
}
