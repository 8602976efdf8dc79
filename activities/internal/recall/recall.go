// Package recall finds the passages of an agent's knowledge and memory that bear on a goal.
//
// An error that is an *effect.Failure is for the program. Any other is the store's or the context's.
package recall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/lru"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
)

const (
	// maxFound bounds the passages of one search together.
	maxFound = 32 << 10

	indexCacheBytes  = 256 << 20
	vectorCacheBytes = 256 << 20
	pageCacheBytes   = 64 << 20
)

// Library keeps what searches have read and computed. It is safe for concurrent use.
type Library struct {
	store   *store.Store
	indexes *lru.Cache[*index]
	vectors *lru.Cache[vector]
	pages   *lru.Cache[page]
	turns   turns
	now     func() time.Time
}

// New makes a library whose pages and vectors last in s.
func New(s *store.Store) *Library {
	return &Library{
		store: s, now: time.Now,
		indexes: lru.New[*index](indexCacheBytes), vectors: lru.New[vector](vectorCacheBytes), pages: lru.New[page](pageCacheBytes),
	}
}

// Source is a text to search.
type Source struct {
	Text  string
	Label string // starts each of its passages
	// ID, if set, is never that of another text, and saves hashing this one.
	ID string
}

// Query is one search.
type Query struct {
	Goal              string
	Knowledge, Memory []Source
	TopK              int
	Embedder          *Embedder // nil ranks by keyword
	Redactor          *secret.Redactor
	// Secrets is the same for queries whose redactors cover the same variables.
	Secrets string
	// By is the run that asks. The vectors of its goal and its memory are erased with its session.
	By store.Member
}

// Search gives the best passages, redacted. Of two that rank alike, that of the earlier source comes first.
// If no knowledge matches, its opening passages follow what does: a goal may be worded in any way.
func (l *Library) Search(ctx context.Context, q Query) ([]string, error) {
	var indexes []*index
	for _, source := range slices.Concat(q.Knowledge, q.Memory) {
		x, err := l.index(ctx, q, source)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, x)
	}
	knowledge, memory := passagesOf(indexes[:len(q.Knowledge)]), passagesOf(indexes[len(q.Knowledge):])
	all := slices.Concat(knowledge, memory)
	if len(all) == 0 {
		return nil, nil
	}
	var scores []float64
	goal := q.Redactor.Text(q.Goal)
	if q.Embedder == nil {
		scores = keywordScores(indexes, goal)
	} else {
		var err error
		if scores, err = l.similarities(ctx, q, goal, knowledge, memory); err != nil {
			return nil, err
		}
	}

	var found []string
	room := maxFound
	for _, i := range ranking(scores, len(knowledge)) {
		text := q.Redactor.Text(all[i].text) // a secret may be newer than the index
		if slices.Contains(found, text) {
			continue
		}
		room -= len(text)
		if room < 0 || len(found) >= q.TopK {
			break
		}
		found = append(found, text)
	}
	return found, nil
}

// ranking orders the passages worth showing, of which the first so many are knowledge.
func ranking(scores []float64, knowledge int) (order []int) {
	matched := slices.ContainsFunc(scores[:knowledge], func(score float64) bool { return score > 0 })
	for i, score := range scores {
		if score > 0 || i < knowledge && !matched {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	return order
}

func (l *Library) index(ctx context.Context, q Query, source Source) (*index, error) {
	if source.ID == "" {
		source.ID = digest(source.Text)
	}
	key := "index " + source.ID + "\x00" + source.Label + "\x00" + q.Secrets
	done, err := l.turns.take(ctx, key)
	if err != nil {
		return nil, err
	}
	defer done()
	x, ok := l.indexes.Get(key)
	if !ok {
		// Redacting comes first, since a cut could fall inside a secret.
		x = newIndex(source.Label, q.Redactor.Text(source.Text))
		l.indexes.Put(key, x, x.bytes+len(key))
	}
	return x, nil
}
