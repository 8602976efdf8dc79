package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
)

// namedSessions is how many other sessions are named without --json.
const namedSessions = 20

type memoryOptions struct {
	session       string
	tenant        contract.Tenant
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
	bindTenant(cmd, &o.tenant, "the `name` of the tenant whose session it is")
	cmd.Flags().BoolVar(&o.delete, "delete", false, "delete what the session holds")
	cmd.Flags().BoolVar(&o.force, "force", false, "delete even if a run holds the session's lock")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) memory(ctx context.Context, target string, o memoryOptions) (err error) {
	if o.force && !o.delete {
		return usagef("--force goes with --delete")
	}
	if err := service.CheckName("the session's name", o.session); err != nil {
		return err
	}
	scope := store.Scope{Session: o.tenant.Full(o.session)}
	if scope.Memory, err = a.memoryName(ctx, target); err != nil {
		return err
	}
	if o.delete {
		return a.deleteMemory(ctx, scope, o.force)
	}
	held, err := a.service.Memory(ctx, scope)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(held)
	}
	err = a.print(memoryText(held))
	a.nameSessions(held.OtherSessions)
	return err
}

// memoryName gives the memory that a file's first agent or a deployed agent uses, or that has this name.
func (a *app) memoryName(ctx context.Context, target string) (string, error) {
	if info, err := os.Stat(target); err == nil && !info.IsDir() {
		return a.memoryOfFile(target)
	}
	name, err := a.service.MemoryName(ctx, target)
	switch {
	case service.KindOf(err) != service.NotFound:
		return name, err
	case strings.ContainsAny(target, `./\`):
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

func memoryText(m *service.SessionMemory) string {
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

func (a *app) deleteMemory(ctx context.Context, scope store.Scope, force bool) error {
	sessions, err := a.service.DeleteMemory(ctx, scope, force)
	if held, ok := errors.AsType[*store.HeldError](err); ok {
		return fmt.Errorf("nothing was deleted: run %s holds the session's lock and may still be open; let it end, stop it with '%s', or add --force",
			held.By.Workflow, a.commandLine("cancel", held.By.Workflow))
	}
	if err != nil {
		return err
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
