package store

import (
	"context"
	"time"
)

// Member puts a run in a session, for longer than Temporal remembers it.
type Member struct {
	Run, Session string
	Origin       string // of a fork, the session of which its own began as a copy
}

// AddMember records a run that is about to start, before anything is stored for it.
func (s *Store) AddMember(ctx context.Context, m Member) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.reopen(m.Run)
		t.addMember(m)
		return nil
	})
}

func (t *tx) addMember(m Member) {
	if m.Session != "" {
		t.exec(`INSERT INTO members (run, session, origin, written) VALUES ($1, $2, $3, $4)
			ON CONFLICT (run, session, origin) DO UPDATE SET written = excluded.written`,
			[]byte(m.Run), []byte(m.Session), []byte(m.Origin), time.Now().UnixMilli())
	}
}

// Inventory is every name under which the store holds something of a customer's.
type Inventory struct {
	Members    []Member
	Owners     []Owner  // the runs that a worker has begun
	Sessions   []string // that have memory or vectors
	LastWrites map[string]time.Time
}

// Inventory reads the names from the whole store.
func (s *Store) Inventory(ctx context.Context) (all Inventory, err error) {
	ctx = long(ctx)
	all.Members, err = collect(ctx, s, func(m *Member) []any { return []any{&m.Run, &m.Session, &m.Origin} }, `SELECT run, session, origin FROM members`)
	if err != nil {
		return all, err
	}
	all.Owners, err = collect(ctx, s, func(o *Owner) []any { return []any{&o.Workflow, &o.FirstRun} }, `SELECT workflow, first_run FROM runs`)
	if err != nil {
		return all, err
	}
	all.Sessions, err = collect(ctx, s, column[string], `SELECT session FROM scopes UNION SELECT session FROM vectors WHERE length(session) > 0`)
	if err != nil {
		return all, err
	}
	type trace struct {
		run     string
		written time.Time
	}
	traces, err := collect(ctx, s, func(t *trace) []any { return []any{&t.run, (*millis)(&t.written)} },
		`SELECT run, max(written) FROM (`+runTraces+`) AS traces WHERE length(run) > 0 GROUP BY run`)
	all.LastWrites = make(map[string]time.Time, len(traces))
	for _, t := range traces {
		all.LastWrites[t.run] = t.written
	}
	return all, err
}
