//go:build unix

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/orchard/orchard/internal/testkit/nemesis"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

const chaosKey = "key-of-the-chaos-test"

// crew is a storm's workers. It does faults to them, and replaces those that die.
type crew struct {
	world   *chaosWorld
	crashed *atomic.Bool // a server of the cluster is down
	hands   []*hand
}

// hand is one place in a crew, which a line of processes fills.
type hand struct {
	*project
	links links
	args  []string

	mu              sync.Mutex
	process, paused *process
}

func newCrew(n tenant, world *chaosWorld, lack nemesis.Lack, crashed *atomic.Bool) *crew {
	c := &crew{world: world, crashed: crashed}
	for i := range nemesis.Workers {
		h := &hand{args: []string{"worker", "--agents", ".", "--allow-env", "CHAOS_KEY,WORKER"}}
		h.project, h.links = n.behindProxies()
		h.project = h.with(fmt.Sprint("WORKER=", i))
		if i != nemesis.Unequal || lack != nemesis.LacksKey {
			h.project = h.with("CHAOS_KEY=" + chaosKey)
		}
		if i != nemesis.Unequal || lack != nemesis.LacksFlag {
			h.args = append(h.args, "--allow-local-http")
		}
		h.process = h.start(h.args...)
		h.process.says("worker started")
		c.hands = append(c.hands, h)
	}
	return c
}

// namesLack reports whether an error is about what an unequal worker goes without.
func namesLack(message string) bool {
	return strings.Contains(message, "CHAOS_KEY") || strings.Contains(message, "--allow-local-http")
}

// keepUp replaces dead workers, and logs when no fully equipped one could serve.
func (c *crew) keepUp(ctx context.Context) {
	for from := c.world.now(); ctx.Err() == nil; {
		time.Sleep(250 * time.Millisecond)
		served := false
		for i, h := range c.hands {
			h.revive()
			served = served || i != nemesis.Unequal && h.serves()
		}
		span := nemesis.Span{From: from, To: c.world.now()}
		if !served || c.crashed.Load() {
			c.world.update(func() { c.world.log.Unserved = append(c.world.log.Unserved, span) })
		}
		from = span.To
	}
	for _, h := range c.hands {
		h.wantCleanLog()
	}
}

// revive replaces a worker that was killed, or that started while a server was away and gave up.
func (h *hand) revive() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process.ended() && h.linked() {
		h.wantCleanLog()
		h.process = h.start(h.args...)
	}
}

func (h *hand) linked() bool { return h.links.temporal.Flowing() && h.links.store.Flowing() }

func (h *hand) serves() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.linked() && h.paused != h.process && !h.process.ended() && strings.Contains(h.process.stderr.String(), "worker started")
}

func (h *hand) wantCleanLog() {
	for line := range strings.Lines(h.process.stderr.String()) {
		// The SDK says this when a task does not fit the run that it has cached. It then drops that run and replays it.
		panicked := strings.Contains(line, "panic") && !strings.Contains(line, "invalid state transition")
		if panicked || strings.Contains(line, pgtest.Password) || strings.Contains(line, chaosKey) {
			h.t.Errorf("a worker said %.2000s", line)
		}
	}
}

// suffer does a fault, and returns when it is over.
func (c *crew) suffer(fault nemesis.Fault) {
	if fault.Kind == nemesis.Pause {
		c.pause(fault)
		return
	}
	c.noteInDiary(fault)
	for i, h := range c.hands {
		if fault.Worker != i && fault.Worker != nemesis.AllWorkers {
			continue
		}
		heal := map[nemesis.FaultKind]func() (heal func()){
			nemesis.Kill:          h.kill,
			nemesis.StallTemporal: h.links.temporal.Stall,
			nemesis.CutTemporal:   h.links.temporal.Cut,
			nemesis.StallStore:    h.links.store.Stall,
			nemesis.CutStore:      h.links.store.Cut,
		}[fault.Kind]()
		defer heal()
	}
	time.Sleep(fault.Lasts)
}

func (c *crew) noteInDiary(fault nemesis.Fault) {
	_, _ = fmt.Fprintf(&c.world.diary, "%s: %s\n", c.world.now(), fault)
}

// kill spares a paused worker, since it is by waking that such a one does harm.
func (h *hand) kill() (heal func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.paused != h.process {
		h.process.kill()
	}
	return h.revive
}

// pause stops a worker just before some run's payments, which its open polls may then draw.
func (c *crew) pause(fault nemesis.Fault) {
	h := c.hands[fault.Worker]
	pause := nemesis.WorkerPause{Worker: fault.Worker}
	c.world.ambush(fault.Worker, func() {
		h.setPaused(true)
		// The signal needs a moment to stop every thread, and later calls must be logged as later.
		time.Sleep(100 * time.Millisecond)
		pause.From = c.world.now()
		time.Sleep(5 * time.Millisecond)
	})
	c.noteInDiary(fault)
	time.Sleep(fault.Lasts)
	h.setPaused(false)
	pause.To = c.world.now()
	c.world.update(func() { c.world.log.Pauses = append(c.world.log.Pauses, pause) })
}

// setPaused ignores a failure to signal, which means that the worker has died.
func (h *hand) setPaused(paused bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if paused {
		h.paused = h.process
		_ = h.process.cmd.Process.Signal(syscall.SIGSTOP)
		return
	}
	h.paused = nil
	_ = h.process.cmd.Process.Signal(syscall.SIGCONT)
}
