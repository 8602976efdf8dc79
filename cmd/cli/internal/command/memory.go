package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// namedSessions is how many other sessions are named without --json.
const namedSessions = 20

type memoryOptions struct {
	session       string
	delete, force bool
}

func (a *app) memoryCommand() *cobra.Command {
	var o memoryOptions
	cmd := &cobra.Command{
		Use:     "memory FILE|AGENT",
		Short:   "Show or delete a session's facts, state and conversation",
		Example: "  orch memory desk.orch --session ada",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.memory(cmd.Context(), args[0], o) },
	}
	cmd.Flags().StringVar(&o.session, "session", "default", "the session's `name`")
	cmd.Flags().BoolVar(&o.delete, "delete", false, "delete what the session holds")
	cmd.Flags().BoolVar(&o.force, "force", false, "delete even if a run holds the session's lock")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) memory(ctx context.Context, target string, o memoryOptions) (err error) {
	if o.force && !o.delete {
		return usagef("--force goes with --delete")
	}
	if err := checkName("the session's name", o.session); err != nil {
		return err
	}
	var s *store.Store // nil where nothing has ever run
	if url := cmp.Or(a.storeFlag, os.Getenv("ORCH_STORE")); !store.Absent(url, a.home()) {
		if s, err = store.Open(ctx, url, a.home()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.Close()) }()
	}
	scope := store.Scope{Session: o.session}
	if scope.Memory, err = a.memoryName(ctx, s, target); err != nil {
		return err
	}
	if o.delete {
		return a.deleteMemory(ctx, s, scope, o.force)
	}
	held, err := readMemory(ctx, s, scope)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(held)
	}
	err = a.print(held.text())
	a.nameSessions(held.OtherSessions)
	return err
}

// memoryName gives the memory that a file's first agent or a deployed agent uses, or that has this name.
func (a *app) memoryName(ctx context.Context, s *store.Store, target string) (string, error) {
	if info, err := os.Stat(target); err == nil && !info.IsDir() {
		return a.memoryOfFile(target)
	}
	if s != nil {
		deployed, err := s.Current(ctx, target)
		if err == nil {
			p, err := storedProgram(ctx, s, runs.Origin{Program: deployed.Program})
			if err != nil {
				return "", err
			}
			return p.Agents[0].Memory.Name, nil
		}
		if !errors.Is(err, store.ErrNotFound) {
			return "", err
		}
		if sessions, err := s.Sessions(ctx, target); err != nil || len(sessions) > 0 {
			return target, err
		}
	}
	if strings.ContainsAny(target, `./\`) {
		return a.memoryOfFile(target) // for its account of what is wrong with the path
	}
	return "", fmt.Errorf("no file, deployed agent or memory is named %q", target)
}

func (a *app) memoryOfFile(path string) (string, error) {
	p, err := a.loadAgent(path)
	if err != nil {
		return "", err
	}
	return p.Agents[0].Memory.Name, nil
}

// sessionMemory is what one session holds.
type sessionMemory struct {
	Memory        string                `json:"memory"`
	Session       string                `json:"session"`
	Facts         map[string]string     `json:"facts"`
	State         map[string]stateValue `json:"state"`
	Conversation  []storedMessage       `json:"conversation"`
	OtherSessions []string              `json:"other_sessions"`
}

type storedMessage struct {
	Role string `json:"role"`
	Text string `json:"text"`
}

// stateValue is written as a program would write it, and not in its stored form.
type stateValue struct{ value.Value }

func (v stateValue) MarshalJSON() ([]byte, error) { return value.JSON(v.Value) }

func readMemory(ctx context.Context, s *store.Store, scope store.Scope) (*sessionMemory, error) {
	held := &sessionMemory{scope.Memory, scope.Session, map[string]string{}, map[string]stateValue{}, []storedMessage{}, []string{}}
	if s == nil {
		return held, nil
	}
	facts, factsErr := s.Facts(ctx, scope)
	state, stateErr := s.State(ctx, scope)
	messages, messagesErr := s.Conversation(ctx, scope, math.MaxInt)
	sessions, sessionsErr := s.Sessions(ctx, scope.Memory)
	if err := cmp.Or(factsErr, stateErr, messagesErr, sessionsErr); err != nil {
		return nil, err
	}
	for _, f := range facts {
		held.Facts[f.Key] = f.Value
	}
	for _, stored := range state {
		var v value.Value
		if err := json.Unmarshal(stored.Value, &v); err != nil {
			return nil, fmt.Errorf("reading state %s: %w", stored.Name, err)
		}
		held.State[stored.Name] = stateValue{v}
	}
	for _, m := range messages {
		held.Conversation = append(held.Conversation, storedMessage(m))
	}
	held.OtherSessions = append(held.OtherSessions, slices.DeleteFunc(sessions, func(name string) bool { return name == scope.Session })...)
	return held, nil
}

func (m *sessionMemory) text() string {
	lines := []string{term.Line(fmt.Sprintf("Memory of %s, session %s", m.Memory, m.Session))}
	section := func(title string, entries int) { lines = append(lines, "", fmt.Sprintf("%s (%d)", title, entries)) }
	// A value's later lines are indented further, so that none can pass for an entry.
	entry := func(name, separator, text string) {
		lines = append(lines, "  "+term.Line(name)+separator+strings.ReplaceAll(term.Safe(text), "\n", "\n    "))
	}
	section("Facts", len(m.Facts))
	for _, key := range slices.Sorted(maps.Keys(m.Facts)) {
		entry(key, " = ", m.Facts[key])
	}
	section("State", len(m.State))
	for _, name := range slices.Sorted(maps.Keys(m.State)) {
		entry(name, " = ", m.State[name].String())
	}
	section("Conversation", len(m.Conversation))
	for _, message := range m.Conversation {
		entry(message.Role, ": ", message.Text)
	}
	return strings.Join(lines, "\n")
}

func (a *app) nameSessions(sessions []string) {
	switch more := len(sessions) - namedSessions; {
	case more > 0:
		a.say("Other sessions: %s, and %d more that --json lists", strings.Join(sessions[:namedSessions], ", "), more)
	case len(sessions) > 0:
		a.say("Other sessions: %s", strings.Join(sessions, ", "))
	}
}

func (a *app) deleteMemory(ctx context.Context, s *store.Store, scope store.Scope, force bool) (err error) {
	var sessions []string
	if s != nil {
		if sessions, err = s.Sessions(ctx, scope.Memory); err != nil {
			return err
		}
		if err := a.deleteUnderLock(ctx, s, scope, force); err != nil {
			return err
		}
	}
	deleted := slices.Contains(sessions, scope.Session)
	switch {
	case a.json:
		return a.printJSON(struct {
			Memory  string `json:"memory"`
			Session string `json:"session"`
			Deleted bool   `json:"deleted"`
		}{scope.Memory, scope.Session, deleted})
	case deleted:
		return a.print(term.Line(fmt.Sprintf("Deleted session %s of %s.", scope.Session, scope.Memory)))
	}
	a.say("Session %s of %s holds nothing.", scope.Session, scope.Memory)
	a.nameSessions(sessions)
	return nil
}

// deleteUnderLock takes the session's lock as a turn would, so that no turn saves the old state again.
// If this process dies with it, the next turn finds no run of this name and takes it over.
func (a *app) deleteUnderLock(ctx context.Context, s *store.Store, scope store.Scope, force bool) error {
	owner := store.Owner{Workflow: "orch-memory-delete", FirstRun: rand.Text()}
	for {
		err := s.Lock(ctx, owner, scope.Session, []string{scope.Memory})
		held, ok := errors.AsType[*store.HeldError](err)
		switch {
		case err == nil:
			return errors.Join(s.DeleteMemory(ctx, scope), s.Unlock(context.WithoutCancel(ctx), owner))
		case !ok:
			return err
		case !force:
			return fmt.Errorf("nothing was deleted: run %s holds the session's lock and may still be open; let it end, stop it with '%s', or add --force",
				held.By.Workflow, a.commandLine("cancel", held.By.Workflow))
		}
		if err := s.Unlock(ctx, held.By); err != nil {
			return err
		}
	}
}
