package trace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/orchard/orchard/internal/lru"
	"github.com/orchard/orchard/internal/runs/history"
)

const (
	cacheBytes   = 64 << 20
	readPatience = 10 * time.Minute
	// maxReplays bounds the histories that a process holds in memory for its watchers.
	maxReplays = 4
	// After its newest execution was replayed, an open run rests for restFactor times as long as that took.
	restFactor = 4
)

// Cache gives the traces of runs to any number of watchers. It replays each closed execution once, newest
// first, and an open one again only if its history has grown.
type Cache struct {
	source  history.Source
	slots   chan struct{}
	replays atomic.Int64

	mu       sync.Mutex
	readings *lru.Cache[*reading] // the latest of each run
}

// NewCache makes a cache, which does nothing until it is asked.
func NewCache(source history.Source) *Cache {
	return &Cache{source: source, slots: make(chan struct{}, maxReplays), readings: lru.New[*reading](cacheBytes)}
}

// Replays counts the executions that the cache has replayed.
func (c *Cache) Replays() int { return int(c.replays.Load()) }

// reading is one walk through a run's executions, which goes on when those who asked for it have left.
type reading struct {
	of    history.Outline // the newest execution, as it was when the walk began
	known atomic.Pointer[known]
	done  chan struct{}

	// These two may be read once it is done.
	err       error
	restUntil time.Time
}

// known is what has been read of a run. It never changes.
type known struct {
	of      history.Outline
	links   []link // newest first
	whole   bool
	expired bool
}

// link is a replayed execution, and its place in the run.
type link struct {
	*part
	runID, previous string
	closed          bool
}

// Glance gives a run's trace, or if reading it takes longer than patience, as much as has been read.
func (c *Cache) Glance(ctx context.Context, run string, patience time.Duration) (*Trace, error) {
	return c.trace(ctx, run, time.After(patience))
}

// Whole is Glance with no end to its patience, so the trace is not Partial. That of an open run may be Behind.
func (c *Cache) Whole(ctx context.Context, run string) (*Trace, error) {
	return c.trace(ctx, run, nil)
}

func (c *Cache) trace(ctx context.Context, run string, late <-chan time.Time) (*Trace, error) {
	newest, err := c.source.Describe(ctx, run, "")
	if err != nil {
		return nil, err
	}
	current := c.readingOf(ctx, run, newest)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-late:
	case <-current.done:
		if current.err != nil {
			return nil, current.err
		}
	}
	k := current.known.Load()
	var parts []*part
	for _, l := range slices.Backward(k.links) {
		parts = append(parts, l.part)
	}
	t := join(parts, !k.of.Open, time.Now())
	t.Partial, t.Behind, t.Expired = !k.whole, k.of != newest, k.expired
	if t.Partial || t.Expired {
		t.Began = time.Time{}
	}
	return t, nil
}

// readingOf starts a reading only if the last one cannot serve.
func (c *Cache) readingOf(ctx context.Context, run string, newest history.Outline) *reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := &known{}
	if last, ok := c.readings.Get(run); ok {
		if last.serves(newest) {
			return last
		}
		earlier = last.known.Load()
	}
	next := &reading{of: newest, done: make(chan struct{})}
	next.known.Store(&known{})
	if earlier.of.RunID == newest.RunID { // Until it has more, those who cannot wait get what was known.
		next.known.Store(earlier)
	}
	c.readings.Put(run, next, earlier.bytes())
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readPatience)
		defer cancel()
		next.err = c.walk(ctx, run, next, earlier)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.readings.Put(run, next, next.known.Load().bytes())
		close(next.done)
	}()
	return next
}

func (g *reading) serves(newest history.Outline) bool {
	select {
	case <-g.done:
	default:
		return true
	}
	resting := newest.Open && newest.RunID == g.of.RunID && time.Now().Before(g.restUntil)
	return g.err == nil && (g.of == newest || resting)
}

func (c *Cache) walk(ctx context.Context, run string, g *reading, earlier *known) error {
	k := known{of: g.of}
	// Whoever starts a retry may name any execution, so the chain may be a ring.
	for runID := g.of.RunID; runID != "" && k.index(runID) < 0; runID = k.links[len(k.links)-1].previous {
		if i := earlier.index(runID); i >= 0 && earlier.links[i].closed {
			k.links = append(k.links, earlier.links[i])
			continue
		}
		if len(k.links) > 0 && !g.known.Load().whole {
			g.known.Store(new(k))
		}
		began := time.Now()
		l, err := c.read(ctx, run, runID)
		if k.expired = errors.Is(err, history.ErrNotFound) && len(k.links) > 0; k.expired {
			break
		}
		if err != nil {
			return err
		}
		if runID == g.of.RunID {
			g.restUntil = time.Now().Add(restFactor * time.Since(began))
		}
		k.links = append(k.links, l)
	}
	k.whole = true
	g.known.Store(&k)
	return nil
}

func (c *Cache) read(ctx context.Context, run, runID string) (l link, err error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return l, ctx.Err()
	}
	execution, err := c.source.Load(ctx, run, runID)
	if err != nil {
		return l, err
	}
	l.runID = runID
	l.closed = execution.EndsRun() || execution.Last().GetWorkflowExecutionContinuedAsNewEventAttributes() != nil
	if l.previous, err = c.source.Before(ctx, execution); err != nil {
		return l, err
	}
	c.replays.Add(1)
	l.part, err = replay(execution)
	return l, err
}

func (k *known) index(runID string) int {
	return slices.IndexFunc(k.links, func(l link) bool { return l.runID == runID })
}

func (k *known) bytes() int {
	sum := itemBytes
	for _, l := range k.links {
		sum += l.bytes
	}
	return sum
}
