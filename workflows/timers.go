package workflows

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
)

// wait is a step that is due at a moment, in Unix milliseconds.
type wait struct {
	until    int64
	step     int
	summary  string
	wakeable bool
	retry    *job // started again then; without one the step is resolved
}

// alarm is the one Temporal timer, set for the earliest wait. So any number of
// waits costs few events, also when a rollover has to set them all again.
type alarm struct {
	future workflow.Future
	cancel workflow.CancelFunc
	until  int64
}

func (a *alarm) rang() bool { return a.future != nil && a.future.IsReady() }

func (a *alarm) clear() {
	if a.future != nil {
		a.cancel()
	}
	*a = alarm{}
}

func (d *driver) addWait(w wait) {
	at, _ := slices.BinarySearchFunc(d.waits, w, func(a, b wait) int { return cmp.Or(cmp.Compare(a.until, b.until), a.step-b.step) })
	d.waits = slices.Insert(d.waits, at, w)
}

func (d *driver) setAlarm() {
	if len(d.waits) == 0 {
		d.alarm.clear()
		return
	}
	first := d.waits[0]
	if d.alarm.future != nil && d.alarm.until <= first.until {
		return
	}
	d.alarm.clear()
	ctx, cancel := workflow.WithCancel(d.ctx)
	delay := time.Duration(max(first.until-d.now(), 1)) * time.Millisecond
	d.alarm = alarm{workflow.NewTimerWithOptions(ctx, delay, workflow.TimerOptions{Summary: summary(first.summary)}), cancel, first.until}
}

// wakeups are the signals that end a wakeable wait.
type wakeups struct {
	signals workflow.ReceiveChannel
	// One may come just before the wait that it is meant for, so it is kept until it is used.
	unused bool
}

func (d *driver) takeWakeups() {
	for d.wakeups.signals.ReceiveAsync(nil) {
		d.wakeups.unused = true
	}
	if !d.wakeups.unused {
		return
	}
	if i := slices.IndexFunc(d.waits, func(w wait) bool { return w.wakeable }); i >= 0 {
		step := d.waits[i].step
		d.waits = slices.Delete(d.waits, i, i+1)
		d.wakeups.unused = false
		d.resolve(step, effect.Result{})
	}
}

func (d *driver) wakeupReady() bool {
	return d.wakeups.signals.Len() > 0 || (d.wakeups.unused && slices.ContainsFunc(d.waits, func(w wait) bool { return w.wakeable }))
}

func (d *driver) takeDue() {
	now := d.now()
	if d.alarm.rang() {
		now = max(now, d.alarm.until)
		d.alarm.clear()
	}
	for len(d.waits) > 0 && d.waits[0].until <= now {
		w := d.waits[0]
		d.waits = d.waits[1:]
		if w.retry != nil {
			d.queue = append(d.queue, *w.retry)
			continue
		}
		d.approvals.remove(func(step int) bool { return step == w.step })
		d.resolve(w.step, effect.Result{})
	}
}

// endTask makes what has been done durable, and lets the worker serve other runs.
func (d *driver) endTask() error {
	err := workflow.NewTimerWithOptions(d.ctx, time.Millisecond, workflow.TimerOptions{Summary: "computing"}).Get(d.ctx, nil)
	d.task = workflowTask{}
	return err
}
