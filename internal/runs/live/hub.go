package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

const (
	// maxLongPolls is half of what a Temporal frontend allows a namespace by default. Further readings look every lookEvery.
	maxLongPolls = 600
	lookEvery    = time.Second
	// maxLookups has a crowd that joins at once wait here, as it would time out at the server.
	maxLookups = 16
	// linger keeps a reading for a watcher that is about to rejoin.
	linger       = 2 * time.Second
	previewEvery = 50 * time.Millisecond
	readPatience = 30 * time.Second
)

// Hub serves all of a process's watchers. Those of one execution share one reading of its history, and each has
// only a position in that, so a slow one holds nobody up and has no buffer.
type Hub struct {
	runs      *runs.Service
	longPolls chan struct{}
	lookups   chan struct{}
	endings   singleflight.Group

	mu         sync.Mutex
	readings   map[readingKey]*reading
	previewing bool
}

// NewHub makes a hub, which does nothing while it has no watcher.
func NewHub(service *runs.Service) *Hub {
	return &Hub{
		runs: service, readings: map[readingKey]*reading{},
		longPolls: make(chan struct{}, maxLongPolls), lookups: make(chan struct{}, maxLookups),
	}
}

type readingKey struct{ run, execution string }

// reading is what has been read of one execution.
type reading struct {
	readingKey
	stop     context.CancelFunc
	watchers int // under the hub's lock

	mu sync.Mutex
	known
}

// known is a reading at one moment. What its slices hold never changes.
type known struct {
	entries    []entry
	partials   []store.Partial
	modelCalls int // that are open
	done       bool
	next       string // the execution that it has continued as
	err        error
	changed    chan struct{} // closed when there is more to know
}

func (r *reading) look() known {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known
}

func (r *reading) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (h *Hub) join(run, execution string) *reading {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := readingKey{run, execution}
	r := h.readings[key]
	if r == nil || r.look().err != nil {
		ctx, stop := context.WithCancel(context.Background())
		r = &reading{readingKey: key, stop: stop, known: known{changed: make(chan struct{})}}
		h.readings[key] = r
		go h.read(ctx, r)
	}
	if !h.previewing && h.runs.Store != nil {
		h.previewing = true
		go h.preview()
	}
	r.watchers++
	return r
}

func (h *Hub) leave(r *reading, after time.Duration) {
	time.AfterFunc(after, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if r.watchers--; r.watchers > 0 {
			return
		}
		r.stop()
		if h.readings[r.readingKey] == r {
			delete(h.readings, r.readingKey)
		}
	})
}

func (h *Hub) read(ctx context.Context, r *reading) {
	t := newTeller(h.runs.Storage, r.run, r.execution)
	turn := pollTurn{hub: h, readingKey: r.readingKey}
	defer turn.release()
	send := func(e entry) {
		r.update(func() { r.entries, r.modelCalls = append(r.entries, e), t.modelCalls() })
	}
	err := feed{Source: h.runs.History(), teller: t, send: send, await: turn.await}.toEnd(ctx)
	r.update(func() { r.done, r.next, r.err, r.modelCalls, r.partials = true, t.next, err, 0, nil })
}

func (t *teller) modelCalls() (open int) {
	for _, call := range t.calls {
		if call.Kind == Model {
			open++
		}
	}
	return open
}

// pollTurn keeps a process's long polls within maxLongPolls.
type pollTurn struct {
	hub *Hub
	readingKey
	held   bool
	length int64 // of the history, when last looked at
}

// await returns once the reading may wait at the server, or has something to read without waiting.
func (p *pollTurn) await(ctx context.Context, newest int64) error {
	for !p.held && newest >= p.length {
		select {
		case p.hub.longPolls <- struct{}{}:
			p.held = true
			return nil
		default:
		}
		described, err := p.hub.runs.History().Describe(ctx, p.run, p.execution)
		if p.length = described.Length; err != nil || !described.Open || p.length > newest {
			return err
		}
		if err := pause(ctx, lookEvery); err != nil {
			return err
		}
	}
	return nil
}

func (p *pollTurn) release() {
	if p.held {
		<-p.hub.longPolls
	}
}

// preview brings the partial text of all watched runs, in one query, for as long as any is watched.
func (h *Hub) preview() {
	for {
		time.Sleep(previewEvery)
		writing, watched := h.writing()
		if !watched {
			return
		}
		if len(writing) > 0 {
			h.sharePartials(writing)
		}
	}
}

// writing gives the readings that have a model call open.
func (h *Hub) writing() (writing []*reading, watched bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.readings {
		if r.look().modelCalls > 0 {
			writing = append(writing, r)
		}
	}
	h.previewing = len(h.readings) > 0
	return writing, h.previewing
}

func (h *Hub) sharePartials(readings []*reading) {
	ctx, cancel := context.WithTimeout(context.Background(), readPatience)
	defer cancel()
	var ids []string
	for _, r := range readings {
		ids = append(ids, r.run)
	}
	partials, err := h.runs.Store.Partials(ctx, time.Now(), ids...)
	if err != nil {
		return // History brings the whole text anyway.
	}
	byRun := map[string][]store.Partial{}
	for _, p := range partials {
		byRun[p.Run] = append(byRun[p.Run], p)
	}
	for _, r := range readings {
		if !slices.Equal(r.look().partials, byRun[r.run]) {
			r.update(func() { r.partials = byRun[r.run] })
		}
	}
}
