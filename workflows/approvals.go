package workflows

import (
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// listed are waits that the memo shows.
type listed struct {
	open    []effect.Effect
	changed bool // since the memo was written
}

func (l *listed) add(e effect.Effect) { l.open, l.changed = append(l.open, e), true }

func (l *listed) remove(gone func(step int) bool) {
	before := len(l.open)
	l.open = slices.DeleteFunc(l.open, func(e effect.Effect) bool { return gone(e.Step) })
	l.changed = l.changed || len(l.open) != before
}

// approvals are the open requests.
type approvals struct {
	listed
	signals  workflow.ReceiveChannel
	recorded map[int]bool // the steps of those that history has, in this execution or an earlier one
}

// takeUnrecorded gives the requests that history lacks, and counts them as recorded.
func (a *approvals) takeUnrecorded() (fresh []effect.Effect) {
	recorded := make(map[int]bool, len(a.open))
	for _, e := range a.open {
		if !a.recorded[e.Step] {
			fresh = append(fresh, effect.Effect{Step: e.Step, Parent: e.Parent, Name: e.Name, At: e.At, Approval: e.Approval})
		}
		recorded[e.Step] = true
	}
	a.recorded = recorded
	return fresh
}

// recordRequests writes the new requests whole, in one marker. The memo holds only a few, and cuts them short.
func (d *driver) recordRequests() {
	fresh := d.approvals.takeUnrecorded()
	if len(fresh) == 0 || !d.machine.Version.Has(rules.WholeRequests) {
		return
	}
	options := workflow.SideEffectOptions{Summary: summary("new requests")}
	workflow.SideEffectWithOptions(d.ctx, options, func(workflow.Context) any { return fresh })
}

// unlist takes requests and receives out of the memo.
func (d *driver) unlist(gone func(step int) bool) {
	d.approvals.remove(gone)
	d.receives.remove(gone)
}

// takeAnswers is all the mail of a run without rules.Inbox. It applies each signal that answers an open request, and ignores the rest.
func (d *driver) takeAnswers() {
	for raw := (converter.RawValue{}); d.approvals.signals.ReceiveAsync(&raw); raw = (converter.RawValue{}) {
		var given struct {
			ID, By  string
			Approve *bool // a signal that forgets it denies nothing
		}
		d.mail.slots[0].received++ // An upgrade may need the count.
		d.progressed = true        // ignored signals fill history too
		err := decode(raw, &given)
		at := slices.IndexFunc(d.approvals.open, func(e effect.Effect) bool { return e.Approval.ID == given.ID })
		if err != nil || given.Approve == nil || at < 0 {
			workflow.GetLogger(d.ctx).Warn("the approval signal answers no open request", "id", value.Clip(given.ID, 100), "error", err)
			continue
		}
		d.absorb(raw.Payload().GetData())
		step := d.approvals.open[at].Step
		d.dropWait(step)
		d.resolve(step, effect.Result{Answer: &effect.Answer{ID: given.ID, Approve: *given.Approve, By: value.Clip(given.By, 200)}})
	}
}
