package store

import (
	"context"
	"slices"
	"time"
)

// BeginRun notes a run, its session if that is given, and that it needs a program which is stored already.
func (s *Store) BeginRun(ctx context.Context, owner Owner, session, program string) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.reopen(owner.Workflow)
		t.admitOwner(owner)
		t.addMember(Member{Run: owner.Workflow, Session: session})
		t.useBlob(program, owner.Workflow)
		t.noteRun(owner)
		return nil
	})
}

// noteRun lets gc find all that the run leaves.
func (t *tx) noteRun(owner Owner) {
	t.exec(`INSERT INTO runs (workflow, first_run, written) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		[]byte(owner.Workflow), []byte(owner.FirstRun), time.Now().UnixMilli())
}

// HasRun reports whether a run of this ID uses the store. A fork has no row of its own, but has its original's blobs.
func (s *Store) HasRun(ctx context.Context, workflow string) (bool, error) {
	found, err := collect(ctx, s, column[int64], `SELECT 1 WHERE EXISTS (SELECT 1 FROM runs WHERE workflow = $1)
		OR EXISTS (SELECT 1 FROM blob_uses WHERE run = $1)`, []byte(workflow))
	return len(found) > 0, err
}

// Server is a namespace of a Temporal server.
type Server struct {
	ID   string // the same at any address
	Name string // for people
}

// AddServer notes that runs on a server use this store.
func (s *Store) AddServer(ctx context.Context, server Server) error {
	known, err := s.Servers(ctx)
	if err != nil || slices.ContainsFunc(known, func(k Server) bool { return k.ID == server.ID }) {
		return err
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`INSERT INTO servers (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`, server.ID, []byte(server.Name))
		return nil
	})
}

// Servers gives those on which runs have used this store, by name.
func (s *Store) Servers(ctx context.Context) ([]Server, error) {
	return collect(ctx, s, func(v *Server) []any { return []any{&v.ID, &v.Name} }, `SELECT id, name FROM servers ORDER BY name`)
}
