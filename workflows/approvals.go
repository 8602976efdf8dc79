package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

type approvals struct {
	signals  workflow.ReceiveChannel
	open     []effect.Effect
	received int  // signals, in this execution
	changed  bool // since the memo was written
}

func (a *approvals) add(e effect.Effect) { a.open, a.changed = append(a.open, e), true }

func (a *approvals) remove(gone func(step int) bool) {
	before := len(a.open)
	a.open = slices.DeleteFunc(a.open, func(e effect.Effect) bool { return gone(e.Step) })
	a.changed = a.changed || len(a.open) != before
}

// takeAnswers applies each signal that answers an open request, and ignores the rest.
func (d *driver) takeAnswers() {
	for raw := (converter.RawValue{}); d.approvals.signals.ReceiveAsync(&raw); raw = (converter.RawValue{}) {
		var given struct {
			ID, By  string
			Approve *bool // a signal that forgets it denies nothing
		}
		d.approvals.received++
		d.progressed = true // ignored signals fill history too
		err := decode(raw, &given)
		at := slices.IndexFunc(d.approvals.open, func(e effect.Effect) bool { return e.Approval.ID == given.ID })
		if err != nil || given.Approve == nil || at < 0 {
			workflow.GetLogger(d.ctx).Warn("the approval signal answers no open request", "id", value.Clip(given.ID, 100), "error", err)
			continue
		}
		if !d.cameBefore(effect.SignalRef{Name: contract.ApprovalSignal, Ordinal: d.approvals.received}, d.approvals.open[at].Approval.Until) {
			workflow.GetLogger(d.ctx).Warn("the approval signal came after its request's deadline", "id", given.ID)
			continue
		}
		d.absorb(raw.Payload().GetData())
		step := d.approvals.open[at].Step
		d.approvals.remove(func(other int) bool { return other == step })
		d.waits = slices.DeleteFunc(d.waits, func(w wait) bool { return w.step == step })
		d.resolve(step, effect.Result{Answer: &effect.Answer{ID: given.ID, Approve: *given.Approve, By: value.Clip(given.By, 200)}})
	}
}

// cameBefore reports whether a signal was sent in time. One that is read after the deadline may
// have waited for a worker, so history is asked. If it cannot be, the signal counts as late.
func (d *driver) cameBefore(signal effect.SignalRef, deadline int64) bool {
	if d.reached() < deadline || !d.machine.Version.Has(rules.AnswersKeepTime) {
		return true
	}
	var sent int64
	err := errand(d, effect.SignalTimeActivity, fmt.Sprintf("%s.%d", signal.Name, signal.Ordinal), "see whether an answer came in time", signal, &sent)
	return err == nil && sent < deadline
}
