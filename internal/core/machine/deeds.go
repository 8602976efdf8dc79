package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const maxDeeds = 50

// deeds are a turn's never-again effects, of which the next turn must hear even if this one is lost.
type deeds struct {
	Newest []deed `json:"newest,omitempty"`
	Older  int    `json:"older,omitempty"`
}

type deed struct {
	Call    int    `json:"call"` // the step of the @unsafe call, or of the effect if it stands beneath none
	Text    string `json:"text"`
	Outcome string `json:"outcome"`
}

const (
	deedDone    = "done"
	deedFailed  = "gave an error, perhaps after taking effect"
	deedUnknown = "may or may not have taken effect"
)

// deedOf describes the never-again call that t is about to make, if the agent has a conversation to tell.
func (m *Machine) deedOf(t *task, c *workerCall, step int) *deed {
	if !m.Version.Has(rules.Inbox) || !m.program.Agents[0].Memory.Conversation {
		return nil
	}
	if call := t.Ambient.UnsafeCall; call != nil {
		return new(*call)
	}
	return &deed{Call: step, Text: c.Name + " " + value.Clip(string(c.Call.Args), maxRecordText)}
}

func (d *deeds) add(done deed, result effect.Result) {
	switch {
	case result.Lost != "":
		done.Outcome = deedUnknown
	case result.Error != nil:
		done.Outcome = deedFailed
	default:
		done.Outcome = deedDone
	}
	if at := slices.IndexFunc(d.Newest, func(other deed) bool { return other.Call == done.Call }); at >= 0 {
		if done.Outcome != deedDone {
			d.Newest[at] = done
		}
		return
	}
	d.Newest = append(d.Newest, done)
	if len(d.Newest) > maxDeeds {
		d.Newest, d.Older = d.Newest[1:], d.Older+1
	}
}

func (d *deeds) note() string {
	lines := []string{"[This turn did not finish. It had already made these calls, which cannot be undone. Do not make them again unless asked to:"}
	if d.Older > 0 {
		lines = append(lines, fmt.Sprintf("- %d earlier calls", d.Older))
	}
	for _, done := range d.Newest {
		lines = append(lines, "- "+done.Text+": "+done.Outcome)
	}
	return strings.Join(lines, "\n") + "]"
}

// Notes gives what the run must leave in its session's conversation if it ends now, without a commit.
func (m *Machine) Notes() []effect.Exchange {
	all := deeds{slices.Clone(m.Deeds.Newest), m.Deeds.Older}
	for _, step := range sortedKeys(m.Pending) {
		if open := m.Pending[step].Deed; open != nil {
			all.add(*open, effect.Result{Lost: "the run has ended"})
		}
	}
	if all.Newest == nil || strings.HasPrefix(m.Session, contract.PrivateSession("")) {
		return nil
	}
	return []effect.Exchange{{Memory: m.program.Agents[0].Memory.Name, Goal: m.turnInput(), Answer: all.note()}}
}

// turnInput is what the turn was started with, as a user's message.
func (m *Machine) turnInput() string {
	root := m.Tasks[rootTask]
	var args []string
	if m.root().last() {
		for _, arg := range root.locals() {
			args = append(args, value.Clip(arg.String(), maxQuery))
		}
	}
	return cmp.Or(strings.TrimSpace(strings.Join(args, ", ")), "["+m.program.Funcs[m.root().Turns[0]].Name+"]")
}

// withNotes adds the deeds to the exchanges of a turn that is committed, if it was cut short before its model could tell of them.
func (m *Machine) withNotes(exchanges []effect.Exchange) []effect.Exchange {
	if m.StoppedBy == "" && m.Ending.Status != Halted {
		return exchanges
	}
	for _, note := range m.Notes() {
		if last := len(exchanges) - 1; last >= 0 && exchanges[last].Memory == note.Memory {
			exchanges[last].Answer += "\n" + note.Answer
		} else {
			exchanges = append(exchanges, note)
		}
	}
	return exchanges
}
