package machine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxName    = 200 // bytes of who sent a letter, and of its sender's own mark
	maxReason  = 4 << 10
	maxReceipt = 300
)

// inbox has what was sent to the run and is not yet used.
type inbox struct {
	Count  int             `json:"count,omitempty"`
	Kept   []*keptLetter   `json:"kept,omitempty"` // oldest first
	Seen   []string        `json:"seen,omitempty"` // digests of senders' IDs, oldest first
	Unused contract.Unused `json:"unused,omitzero"`
}

// keptLetter is an event, whose Body is its value's JSON, or a message.
type keptLetter struct {
	Receipt effect.Receipt `json:"receipt"` // the last one given; its Fate is empty before the first
	Name    string         `json:"name,omitempty"`
	Body    string         `json:"body"`
	By      string         `json:"by,omitempty"`
	Seen    string         `json:"seen,omitempty"`
}

func (k *keptLetter) isMessage() bool { return k.Receipt.Kind == effect.SteerLetter }

// Check tells why a letter would not be used now. It changes nothing.
func (m *Machine) Check(l effect.Letter) error {
	switch {
	case l.Fault != "":
		return errors.New(l.Fault)
	case !m.Version.Has(rules.Inbox) && (l.Kind != effect.ApprovalLetter || l.Set != "" || l.Reason != ""):
		return errors.New("the run began under release 1, so it takes only a plain approval or denial; `orch upgrade` lets it take more")
	case m.isDuplicate(l):
		return nil
	case m.IsEnding():
		return errors.New("the run has come to its end")
	case l.IsAnswer():
		return m.checkAnswer(l)
	case l.Kind == effect.StopLetter:
		return nil
	case m.Stop != nil:
		return errors.New("the run is stopping")
	case l.Kind == effect.EventLetter:
		return errors.Join(m.checkEvent(l), m.Inbox.checkRoom(l, m.receiverOf(l) != nil))
	}
	return errors.Join(m.checkMessage(l), m.Inbox.checkRoom(l, false))
}

func (in *inbox) checkRoom(l effect.Letter, awaited bool) error {
	size := len(l.Value) + len(l.Text)
	for _, k := range in.Kept {
		size += len(k.Body)
	}
	if awaited || (len(in.Kept) < effect.MaxKeptLetters && size <= effect.MaxKeptBytes) {
		return nil
	}
	return fmt.Errorf("the inbox is full: it keeps at most %d events and messages, of %d MiB in all", effect.MaxKeptLetters, effect.MaxKeptBytes>>20)
}

// seenKey is empty for a letter that cannot be told from its repeats.
func seenKey(l effect.Letter) string {
	if l.ID == "" || l.IsAnswer() {
		return ""
	}
	return digest(fmt.Sprintf("%s %q %s", l.Kind, l.Name, l.ID))
}

func (m *Machine) isDuplicate(l effect.Letter) bool {
	key := seenKey(l)
	return l.Kind == effect.StopLetter && m.Stop != nil || key != "" && slices.Contains(m.Inbox.Seen, key)
}

// Delivery is what a letter has done at once.
type Delivery struct {
	Number int
	// Answered is the request that it has ended, with the result that was given for it.
	Answered *contract.Given
}

// Deliver gives the machine a letter. Its receipts follow in the Output.
func (m *Machine) Deliver(l effect.Letter) (delivery Delivery) {
	defer m.recoverFault()
	if l.Number == 0 { // A move delivers it under the number that it had.
		m.Inbox.Count++
		l.Number = m.Inbox.Count
	}
	delivery.Number = l.Number
	l.By, l.Reason = value.Clip(l.By, maxName), value.Clip(l.Reason, maxReason)
	receipt := effect.Receipt{Number: l.Number, Kind: l.Kind, About: value.Clip(about(l), 80), Ref: value.Clip(l.Ref, maxName)}
	switch err := m.Check(l); {
	case err != nil:
		m.giveBack(receipt, err.Error())
	case m.isDuplicate(l):
		m.acknowledge(&receipt, effect.Duplicate, "")
	case l.IsAnswer():
		delivery.Answered = m.takeAnswer(l)
		m.acknowledge(&receipt, effect.Used, "")
	case l.Kind == effect.StopLetter:
		m.stop(l)
		m.acknowledge(&receipt, effect.Used, "")
	case l.Kind == effect.EventLetter:
		m.offerEvent(m.Inbox.keep(l, receipt, eventValue(l)), m.receiverOf(l))
	default:
		m.Inbox.keep(l, receipt, l.Text)
		m.promiseMessages()
	}
	return delivery
}

func about(l effect.Letter) string {
	if l.IsAnswer() {
		return l.ID
	}
	return strings.Join(strings.Fields(value.Clip(l.Name+l.Text, maxReceipt)), " ")
}

func (in *inbox) keep(l effect.Letter, receipt effect.Receipt, body string) *keptLetter {
	k := &keptLetter{Receipt: receipt, Name: l.Name, Body: body, By: l.By, Seen: seenKey(l)}
	in.Kept = append(in.Kept, k)
	if k.Seen != "" {
		in.Seen = append(in.Seen[max(0, len(in.Seen)+1-effect.MaxSeenIDs):], k.Seen)
	}
	return k
}

func (m *Machine) acknowledge(receipt *effect.Receipt, fate effect.Fate, reason string) {
	receipt.Fate, receipt.Reason = fate, value.Clip(reason, maxReceipt)
	m.output.Receipts = append(m.output.Receipts, *receipt)
}

// use takes a letter out of the inbox, for the program.
func (m *Machine) use(k *keptLetter) {
	m.Inbox.Kept = slices.DeleteFunc(m.Inbox.Kept, func(other *keptLetter) bool { return other == k })
	m.acknowledge(&k.Receipt, effect.Used, "")
}

// giveBackKept reports the chosen letters as unused. Their IDs are forgotten, so that they can be sent again.
func (m *Machine) giveBackKept(chosen func(*keptLetter) bool, reason string) {
	m.Inbox.Kept = slices.DeleteFunc(m.Inbox.Kept, func(k *keptLetter) bool {
		if !chosen(k) {
			return false
		}
		m.Inbox.Seen = slices.DeleteFunc(m.Inbox.Seen, func(key string) bool { return key == k.Seen })
		m.giveBack(k.Receipt, reason)
		return true
	})
}

// giveBack reports a letter as unused: to its sender, in history, and in the run's details.
func (m *Machine) giveBack(receipt effect.Receipt, reason string) {
	m.acknowledge(&receipt, effect.Unused, reason)
	m.NoteUnused(receipt)
	letter := string(receipt.Kind)
	if receipt.About != "" {
		letter += " (" + receipt.About + ")"
	}
	m.warn(m.Tasks[rootTask], fmt.Sprintf("the %s was not used: %s", letter, receipt.Reason))
}

// NoteUnused adds a letter to those that the run's details show.
func (m *Machine) NoteUnused(receipt effect.Receipt) {
	unused := &m.Inbox.Unused
	unused.Count++
	unused.Newest = append(slices.Clone(unused.Newest[max(0, len(unused.Newest)+1-contract.MemoApprovalsShown):]), receipt)
}

// WaitFor gives the wait that a letter would end, if there is one.
func (m *Machine) WaitFor(l effect.Letter) (wait effect.Effect, found bool) {
	p := m.requestOf(l)
	if l.Kind == effect.EventLetter {
		p = m.receiverOf(l)
	}
	if p == nil {
		return wait, false
	}
	return p.Effect, true
}
