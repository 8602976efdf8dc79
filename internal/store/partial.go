package store

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// PartialLife is how long a partial text counts without being written again. Past it, its worker is taken for dead.
const PartialLife = 30 * time.Second

// Partial is the latest text of a model call that has not ended.
type Partial struct {
	Run    string
	Step   int
	Offset int // how many bytes came before Text
	Text   string
}

// UpdatePartials writes some partial texts, removes those of ended calls, and sweeps away all that are stale.
// A step's text belongs to its first writer while it lasts, so that a worker that wakes from a pause cannot touch another's.
func (s *Store) UpdatePartials(ctx context.Context, now time.Time, writer string, written, ended []Partial) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`DELETE FROM partials WHERE written < $1`, now.Add(-PartialLife).UnixMilli())
		for _, p := range written {
			if t.isBarred(barOn(p.Run), "") {
				continue
			}
			t.exec(`INSERT INTO partials (run, step, skipped, data, written, writer) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (run, step) DO UPDATE SET skipped = excluded.skipped, data = excluded.data, written = excluded.written
				WHERE partials.writer = excluded.writer`,
				[]byte(p.Run), p.Step, p.Offset, notNull([]byte(p.Text)), now.UnixMilli(), writer)
		}
		for _, p := range ended {
			t.exec(`DELETE FROM partials WHERE run = $1 AND step = $2 AND writer = $3`, []byte(p.Run), p.Step, writer)
		}
		return nil
	})
}

// Partials gives the partial texts of one or more runs that are not stale, by step.
func (s *Store) Partials(ctx context.Context, now time.Time, runs ...string) ([]Partial, error) {
	args := []any{now.Add(-PartialLife).UnixMilli()}
	var places []string
	for _, run := range runs {
		args = append(args, []byte(run))
		places = append(places, "$"+strconv.Itoa(len(args)))
	}
	return collect(ctx, s, func(p *Partial) []any { return []any{&p.Run, &p.Step, &p.Offset, &p.Text} },
		`SELECT run, step, skipped, data FROM partials WHERE written >= $1 AND run IN (`+strings.Join(places, ", ")+`) ORDER BY step, run`, args...)
}
