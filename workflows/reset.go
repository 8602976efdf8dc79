package workflows

import (
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
)

// takeReset hears from a worker, which did nothing with the job, that the run has been reset to an earlier point.
func (d *driver) takeReset(j job, notice *effect.ResetNotice) {
	j.deferrals++
	d.queue = append(d.queue, j)
	d.progressed = true
	d.execution = notice.Execution
	d.machine.NoteReset(notice.Execution, notice.Usage)
	// The machine let these through before it knew: it must now ask a person, or see what the caps leave.
	d.withdraw(func(j job) bool { return j.Model != nil || (j.Tool != nil && j.Tool.NeverAgain) })
}

// withdraw takes back the chosen jobs that have not started, and reports whether there were any.
func (d *driver) withdraw(chosen func(job) bool) (some bool) {
	unsent := func(j job) bool {
		if !chosen(j) {
			return false
		}
		some = true
		d.resolve(j.Step, effect.Result{Unsent: true})
		return true
	}
	d.queue = slices.DeleteFunc(d.queue, unsent)
	d.affinity.held = slices.DeleteFunc(d.affinity.held, unsent)
	d.waits = slices.DeleteFunc(d.waits, func(w wait) bool {
		if w.retry != nil {
			return unsent(*w.retry)
		}
		return unsent(job{Effect: effect.Effect{Step: w.step}})
	})
	return some
}
