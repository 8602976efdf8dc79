package store

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Scope is one session of one memory. No two scopes share anything.
type Scope struct{ Memory, Session string }

func (sc Scope) id() string {
	return digest(fmt.Appendf(nil, "%d:%s%s", len(sc.Memory), sc.Memory, sc.Session))
}

// touch records that the scope is written to, and gives its ID.
func (t *tx) touch(sc Scope) string {
	id := sc.id()
	t.exec(`INSERT INTO scopes (id, memory, session, written) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET written = excluded.written`, id, []byte(sc.Memory), []byte(sc.Session), time.Now().UnixMilli())
	return id
}

// Fact is something remembered.
type Fact struct{ Key, Value string }

// Remember sets a fact, for no run.
func (s *Store) Remember(ctx context.Context, sc Scope, key, value string) error {
	return s.write(ctx, func(t *tx) error {
		t.setFact(sc, key, &value)
		return nil
	})
}

// SetFact is a run's way to remember a fact or, with no value, to forget it, which reports whether it was there.
// It acts once however often a step is tried, and never over the write of a later step.
func (s *Store) SetFact(ctx context.Context, by Attempt, sc Scope, key string, value *string) (forgotten bool, err error) {
	subject := digest([]byte(sc.id() + key))
	err = s.fenced(ctx, by, subject, func(t *tx, own mark) error {
		if own.step >= int64(by.Step) {
			forgotten = own.step == int64(by.Step) && own.outcome
			return nil
		}
		forgotten = t.setFact(sc, key, value)
		t.setMark(subject, by.Workflow, by.Execution, mark{int64(by.Step), forgotten})
		return nil
	})
	return forgotten, err
}

func (t *tx) setFact(sc Scope, key string, value *string) (forgotten bool) {
	if value == nil {
		return t.exec(`DELETE FROM facts WHERE scope = $1 AND name_hash = $2`, sc.id(), digest([]byte(key)))
	}
	t.exec(`INSERT INTO facts (scope, name_hash, name, data) VALUES ($1, $2, $3, $4)
		ON CONFLICT (scope, name_hash) DO UPDATE SET data = excluded.data`, t.touch(sc), digest([]byte(key)), []byte(key), []byte(*value))
	return false
}

// Facts gives every fact, sorted by key.
func (s *Store) Facts(ctx context.Context, sc Scope) ([]Fact, error) {
	return collect(ctx, s, func(f *Fact) []any { return []any{&f.Key, &f.Value} },
		`SELECT name, data FROM facts WHERE scope = $1 ORDER BY name`, sc.id())
}

// Message is a message of a session's conversation.
type Message struct{ Role, Text string }

// Conversation gives at most the last limit messages, oldest first.
func (s *Store) Conversation(ctx context.Context, sc Scope, limit int) ([]Message, error) {
	messages, err := collect(ctx, s, func(m *Message) []any { return []any{&m.Role, &m.Text} },
		`SELECT role, data FROM messages WHERE scope = $1 ORDER BY id DESC LIMIT $2`, sc.id(), max(limit, 0))
	slices.Reverse(messages)
	return messages, err
}

// Variable is a state variable, with its value in stored form.
type Variable struct {
	Name  string
	Value []byte
}

// State gives the committed state variables, sorted by name.
func (s *Store) State(ctx context.Context, sc Scope) ([]Variable, error) {
	return collect(ctx, s, func(v *Variable) []any { return []any{&v.Name, &v.Value} },
		`SELECT name, data FROM state WHERE scope = $1 ORDER BY name`, sc.id())
}

// Sessions names the sessions in which a memory holds or held something, sorted.
func (s *Store) Sessions(ctx context.Context, memory string) ([]string, error) {
	return collect(ctx, s, column[string], `SELECT session FROM scopes WHERE memory = $1 ORDER BY session`, []byte(memory))
}

// deleter stands for a deletion among the runs that have changed a session.
var deleter = Owner{Workflow: "orch-memory-delete"}

// DeleteMemory removes the scope's facts, state and conversation. While a run holds the lock it fails with a
// *HeldError, unless it is forced: that run then cannot commit. Runs that wait have read nothing, and keep their places.
func (s *Store) DeleteMemory(ctx context.Context, sc Scope, force bool) error {
	return s.write(ctx, func(t *tx) error {
		s.exclude(t, sc.id())
		holder, held := t.holder(sc.id())
		if held && !force {
			return &HeldError{holder}
		}
		t.exec(`DELETE FROM locks WHERE scope = $1`, sc.id())
		t.noteChange(sc.id(), deleter)
		t.deleteScope(t.touch(sc)) // touched so that other writers wait
		return nil
	})
}

func (t *tx) deleteScope(id string) {
	t.exec(`DELETE FROM facts WHERE scope = $1`, id)
	t.exec(`DELETE FROM state WHERE scope = $1`, id)
	t.exec(`DELETE FROM messages WHERE scope = $1`, id)
	t.exec(`DELETE FROM scopes WHERE id = $1`, id)
}
