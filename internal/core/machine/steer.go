package machine

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func (m *Machine) checkMessage(l effect.Letter) error {
	if strings.TrimSpace(l.Text) == "" {
		return errors.New("the message is empty")
	}
	if m.program.instructions(ir.OpDelegate) == nil {
		return errors.New("the program has no delegation to steer")
	}
	return nil
}

// delegations lists those that are open.
func (m *Machine) delegations() (open []*delegation) {
	for _, id := range sortedKeys(m.Tasks) {
		for _, f := range m.Tasks[id].Frames {
			if f.Native == nil {
				continue
			}
			if d, ok := f.Native.routine.(*delegation); ok {
				open = append(open, d)
			}
		}
	}
	return open
}

func (m *Machine) hasMessages() bool {
	return slices.ContainsFunc(m.Inbox.Kept, (*keptLetter).isMessage)
}

// promiseMessages tells the senders of new messages that a delegation is open, and reports whether one is.
func (m *Machine) promiseMessages() bool {
	if !slices.ContainsFunc(m.delegations(), (*delegation).isOutermost) {
		return false
	}
	for _, k := range m.Inbox.Kept {
		if k.isMessage() && k.Receipt.Fate == "" {
			m.acknowledge(&k.Receipt, effect.Kept, "")
		}
	}
	return true
}

// tendMessages is for a machine with nothing to compute. It does not hold a message through a wait that may take days.
func (m *Machine) tendMessages() {
	if !m.hasMessages() || m.promiseMessages() || m.Backlog > 0 {
		return
	}
	for _, e := range m.Waiting() {
		if e.IsOwnWait() {
			return
		}
	}
	m.giveBackKept((*keptLetter).isMessage, "no delegation is open, and the run is waiting")
}

// withMessages gives the conversation as it would be if the kept messages joined it.
func (m *Machine) withMessages(talk conversation) conversation {
	talk.Messages = slices.Clip(talk.Messages)
	for _, k := range m.Inbox.Kept {
		if k.isMessage() {
			talk.add(effect.Message{Role: effect.User, Text: k.Body, Steers: true})
		}
	}
	return talk
}

// useMessages follows a request that has the kept messages in it, and gives their texts.
func (m *Machine) useMessages(t *task) (texts []string) {
	for _, k := range slices.Clone(m.Inbox.Kept) {
		if k.isMessage() {
			m.use(k)
			m.noteChange("message " + strconv.Itoa(k.Receipt.Number)) // Its sender may have mended something.
			m.charge(len(k.Body))
			m.record(t, effect.Record{Kind: "steer", Text: value.Clip(k.Body, maxEmitText), By: k.By})
			texts = append(texts, k.Body)
		}
	}
	return texts
}

// tellModels adds a note to the result of each model's call that t works for.
func (m *Machine) tellModels(t *task, note string) {
	for _, d := range m.delegations() {
		if len(d.Notes) < maxNotes && m.Ledger.Within(t.Ambient.Scope, d.Span.Scope) {
			d.Notes = append(d.Notes, note)
		}
	}
}
