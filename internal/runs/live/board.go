// Package live shows a run as it goes. Calls come from its history, and a model's
// unfinished text, which never enters history, from a worker's Board or the store.
package live

import (
	"context"
	"crypto/rand"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/store"
)

const (
	// maxPartial is how many of a call's latest bytes are kept.
	maxPartial    = 32 << 10
	publishEvery  = 150 * time.Millisecond
	refreshEvery  = store.PartialLife / 6
	sweepEvery    = 2 * store.PartialLife
	writePatience = 2 * time.Second
)

// Board holds the text of a worker's model calls. Its zero value is ready, and no call of it but Publish waits for the store.
type Board struct {
	mu     sync.Mutex
	drafts map[callID]*draft
	ended  []store.Partial // those that may have a row
}

type callID struct {
	run  string
	step int
}

type draft struct {
	text          []byte
	offset        int
	changed       bool
	began, stored time.Time
}

func (d *draft) partial(id callID) store.Partial {
	return store.Partial{Run: id.run, Step: id.step, Offset: d.offset, Text: string(d.text)}
}

// Add appends to a call's text.
func (b *Board) Add(run string, step int, delta string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drafts == nil {
		b.drafts = map[callID]*draft{}
	}
	d := b.drafts[callID{run, step}]
	if d == nil {
		d = &draft{began: time.Now()}
		b.drafts[callID{run, step}] = d
	}
	d.text, d.changed = append(d.text, delta...), true
	if cut := len(d.text) - maxPartial; cut > 0 {
		for cut < len(d.text) && !utf8.RuneStart(d.text[cut]) {
			cut++
		}
		d.text, d.offset = d.text[cut:], d.offset+cut
	}
}

// End drops a call's text.
func (b *Board) End(run string, step int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.drafts[callID{run, step}]; d != nil && !d.stored.IsZero() {
		b.ended = append(b.ended, store.Partial{Run: run, Step: step})
	}
	delete(b.drafts, callID{run, step})
}

// Partials gives the texts of a run's calls, in no order.
func (b *Board) Partials(run string) (all []store.Partial) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, d := range b.drafts {
		if id.run == run {
			all = append(all, d.partial(id))
		}
	}
	return all
}

// due takes what the store has yet to be told.
func (b *Board) due(now time.Time) (written, ended []store.Partial) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, d := range b.drafts {
		if now.Sub(d.began) >= publishEvery && (d.changed || now.Sub(d.stored) >= refreshEvery) {
			written, d.changed, d.stored = append(written, d.partial(id)), false, now
		}
	}
	ended, b.ended = b.ended, nil
	return written, ended
}

// Publish copies the board to the store until ctx ends, and then once more.
func (b *Board) Publish(ctx context.Context, to *store.Store) {
	ticks := time.NewTicker(publishEvery)
	defer ticks.Stop()
	writer := rand.Text()
	for swept := time.Now(); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks.C:
		}
		now := time.Now()
		written, ended := b.due(now)
		if len(written)+len(ended) == 0 && now.Sub(swept) < sweepEvery {
			continue
		}
		writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), writePatience)
		_ = to.UpdatePartials(writing, now, writer, written, ended) // a lost write is made good by a refresh, and a lost removal by a sweep
		cancel()
		swept = now
		ticks.Reset(publishEvery)
	}
}
