package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
)

// mail is the letters on their way to the machine, as signals or as Updates.
type mail struct {
	slots   []*slot
	updates []*update // that have no receipt yet, oldest first
}

// slot has the signals of one kind.
type slot struct {
	kind     effect.LetterKind
	signals  workflow.ReceiveChannel
	received int // in this execution
}

type update struct {
	kind    effect.LetterKind
	raw     converter.RawValue
	number  int // 0 until the machine has it
	receipt *effect.Receipt
}

func (u *update) isNew() bool { return u.number == 0 }

func readLetter(kind effect.LetterKind, raw converter.RawValue) effect.Letter {
	var data json.RawMessage
	_ = decode(raw, &data) // What is not JSON is read as nothing, and refused with an example.
	return effect.ReadLetter(kind, data)
}

// openMail must come before the workflow first waits, or an Update that came with the start is refused as unknown.
func (d *driver) openMail() error {
	for _, kind := range effect.LetterKinds() {
		d.mail.slots = append(d.mail.slots, &slot{kind: kind, signals: workflow.GetSignalChannel(d.ctx, string(kind))})
		err := workflow.SetUpdateHandlerWithOptions(d.ctx, string(kind),
			func(ctx workflow.Context, raw converter.RawValue) (effect.Receipt, error) {
				return d.serveUpdate(ctx, &update{kind: kind, raw: raw})
			},
			workflow.UpdateHandlerOptions{
				Validator: func(_ workflow.Context, raw converter.RawValue) error {
					return refusal(d.checkUpdate(readLetter(kind, raw)))
				},
			})
		if err != nil {
			return err
		}
	}
	return nil
}

var errNoUpdates = errors.New("the run began under release 1, so it takes no Updates: send the approval signal, or `orch upgrade` the run")

// checkUpdate keeps a bad value out of history. The machine looks again when it gets the letter.
func (d *driver) checkUpdate(l effect.Letter) error {
	switch {
	case l.Fault != "":
		return errors.New(l.Fault)
	case d.machine == nil:
		return nil
	case !d.machine.Version.Has(rules.Inbox):
		return errNoUpdates
	}
	return d.machine.Check(l)
}

func refusal(reason error) error {
	if reason == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(reason.Error(), contract.RefusedLetter, nil)
}

func (d *driver) serveUpdate(ctx workflow.Context, u *update) (effect.Receipt, error) {
	d.mail.updates = append(d.mail.updates, u)
	if err := workflow.Await(ctx, func() bool { return u.receipt != nil }); err != nil {
		return effect.Receipt{}, err
	}
	if u.receipt.Fate == effect.Unused {
		return effect.Receipt{}, refusal(errors.New(u.receipt.Reason))
	}
	return *u.receipt, nil
}

func (d *driver) hasMail() bool {
	if !d.machine.Version.Has(rules.Inbox) {
		return d.approvals.signals.Len() > 0
	}
	return slices.ContainsFunc(d.mail.slots, func(s *slot) bool { return s.signals.Len() > 0 }) || slices.ContainsFunc(d.mail.updates, (*update).isNew)
}

// takeMail gives the machine every letter. More may come while it asks history about one.
func (d *driver) takeMail() {
	if !d.machine.Version.Has(rules.Inbox) {
		d.takeAnswers()
		d.endUpdates(errNoUpdates.Error())
		return
	}
	for d.hasMail() {
		for _, s := range d.mail.slots {
			for raw := (converter.RawValue{}); s.signals.ReceiveAsync(&raw); raw = (converter.RawValue{}) {
				s.received++
				d.deliver(s.kind, raw, &effect.SignalRef{Name: string(s.kind), Ordinal: s.received})
			}
		}
		for _, u := range d.mail.updates {
			if u.isNew() {
				u.number = d.deliver(u.kind, u.raw, nil)
			}
		}
	}
}

// deliver gives the letter's number. signal is nil for an Update, which counts as sent when it is read.
func (d *driver) deliver(kind effect.LetterKind, raw converter.RawValue, signal *effect.SignalRef) int {
	d.progressed = true // unused letters fill history too
	d.absorb(raw.Payload().GetData())
	letter := readLetter(kind, raw)
	d.endMissedWaits(letter, signal)
	delivery := d.machine.Deliver(letter)
	letter.Number = delivery.Number
	switch given := delivery.Answered; {
	case given != nil:
		d.dropWait(given.Step)
		if d.hooks.Resolved != nil {
			d.hooks.Resolved(d.now(), *given)
		}
	case !letter.IsAnswer() && d.hooks.Delivered != nil:
		d.hooks.Delivered(d.now(), letter)
	}
	return letter.Number
}

// endMissedWaits times out the waits for which a letter came too late.
func (d *driver) endMissedWaits(letter effect.Letter, signal *effect.SignalRef) {
	var sent int64
	for {
		wait, found := d.machine.WaitFor(letter)
		if !found || d.reached() < wait.Until() {
			return
		}
		if sent == 0 {
			sent = d.sentAt(signal)
		}
		if sent < wait.Until() {
			return
		}
		d.dropWait(wait.Step)
		d.resolve(wait.Step, effect.Result{})
	}
}

// sentAt asks history, since a signal may have waited for a worker. If that cannot tell, the signal counts as sent just now.
func (d *driver) sentAt(signal *effect.SignalRef) int64 {
	var sent int64
	if signal == nil || errand(d, effect.SignalTimeActivity, fmt.Sprintf("%s.%d", signal.Name, signal.Ordinal), "see whether an answer came in time", *signal, &sent) != nil {
		return d.reached()
	}
	return sent
}

func (d *driver) dropWait(step int) {
	d.unlist(func(other int) bool { return other == step })
	d.waits = slices.DeleteFunc(d.waits, func(w wait) bool { return w.step == step })
}

// takeReceipts ends each Update with the last word on its letter.
func (d *driver) takeReceipts(receipts []effect.Receipt) {
	for _, receipt := range receipts {
		d.unusedChanged = d.unusedChanged || receipt.Fate == effect.Unused
		if at := slices.IndexFunc(d.mail.updates, func(u *update) bool { return u.number == receipt.Number }); at >= 0 {
			d.mail.updates[at].receipt = &receipt
		}
	}
	d.mail.updates = slices.DeleteFunc(d.mail.updates, func(u *update) bool { return u.receipt != nil })
}

// endUpdates ends those that still wait. Without a reason to refuse them, their letters go on into the next execution.
func (d *driver) endUpdates(reason string) {
	for _, u := range d.mail.updates {
		u.receipt = &effect.Receipt{Number: u.number, Kind: u.kind, Fate: effect.Unused, Reason: reason}
		if reason == "" {
			u.receipt.Fate, u.receipt.Reason = effect.Kept, "no delegation is open yet"
		}
	}
	d.mail.updates = nil
}

// closeMail lets every Update's handler give its result before the execution ends with err. That takes no new workflow task.
func (d *driver) closeMail(err error) {
	if workflow.IsContinueAsNewError(err) {
		d.endUpdates("")
	} else {
		d.endUpdates("the run has come to its end")
	}
	_ = workflow.Await(d.ctx, func() bool { return workflow.AllHandlersFinished(d.ctx) }) // this context is never cancelled
}
