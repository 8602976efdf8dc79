// Package resident keeps what a run has open on one worker between calls, such as a browser or an MCP server.
package resident

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
)

// Run names a run across its rollovers.
type Run struct{ WorkflowID, FirstRunID string }

// Table is a worker's residents. It is safe for concurrent use.
type Table struct {
	// ID differs between workers, and between lives of one.
	ID string

	mu   sync.Mutex
	runs map[Run]*Set
}

// NewTable makes an empty table.
func NewTable() *Table { return &Table{ID: rand.Text(), runs: map[Run]*Set{}} }

// Of gives a run's residents.
func (t *Table) Of(run Run) *Set {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runs[run] == nil {
		t.runs[run] = new(Set)
	}
	return t.runs[run]
}

// Runs lists the runs that may have residents.
func (t *Table) Runs() []Run {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.runs))
}

// Release closes all residents of these runs.
func (t *Table) Release(runs ...Run) {
	var closing sync.WaitGroup
	t.mu.Lock()
	for _, run := range runs {
		if set := t.runs[run]; set != nil {
			delete(t.runs, run)
			closing.Go(set.Close)
		}
	}
	t.mu.Unlock()
	closing.Wait()
}

// Set is one run's residents, by name. The zero Set is empty.
type Set struct {
	mu     sync.Mutex
	slots  map[string]*slot
	closed bool
}

type slot struct {
	turn     chan struct{} // held while the resident is opened or closed
	resident io.Closer
}

var errClosed = errors.New("the run has ended")

func (s *Set) slot(name string) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots == nil {
		s.slots = map[string]*slot{}
	}
	if s.slots[name] == nil {
		s.slots[name] = &slot{turn: make(chan struct{}, 1)}
	}
	return s.slots[name]
}

// Get gives the named resident, which the first caller opens while the others wait.
// It outlives the call, so open must not tie it to ctx.
func Get[T io.Closer](ctx context.Context, s *Set, name string, open func() (T, error)) (resident T, err error) {
	place := s.slot(name)
	select {
	case place.turn <- struct{}{}:
		defer func() { <-place.turn }()
	case <-ctx.Done():
		return resident, context.Cause(ctx)
	}
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if closed {
		return resident, errClosed
	}
	if place.resident != nil {
		return place.resident.(T), nil
	}
	if resident, err = open(); err == nil {
		place.resident = resident
	}
	return resident, err
}

// Drop closes a resident that has broken, so that the next Get opens another. One that is already replaced is left alone.
func (s *Set) Drop(name string, broken io.Closer) { s.slot(name).close(broken) }

func (p *slot) close(only io.Closer) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.resident != nil && (only == nil || only == p.resident) {
		_ = p.resident.Close() // nobody is left to tell
		p.resident = nil
	}
}

// Close closes every resident, and refuses new ones.
func (s *Set) Close() {
	s.mu.Lock()
	s.closed = true
	slots := slices.Collect(maps.Values(s.slots))
	s.mu.Unlock()
	for _, place := range slots {
		place.close(nil)
	}
}
