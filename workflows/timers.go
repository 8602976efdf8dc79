package workflows

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
)

// wait is a step that is due at a moment, in Unix milliseconds.
type wait struct {
	until    int64
	step     int
	summary  string
	wakeable bool
	timeout  bool // it is a @timeout's
	retry    *job // started again then; without one the step is resolved
}

// alarm is the one Temporal timer, set for the earliest wait. So any number of
// waits costs few events, also when a rollover has to set them all again.
type alarm struct {
	future workflow.Future
	cancel workflow.CancelFunc
	until  int64
	label  string
}

func (a *alarm) rang() bool { return a.future != nil && a.future.IsReady() }

func (a *alarm) clear() {
	if a.future != nil {
		a.cancel()
	}
	*a = alarm{}
}

func earlier(a, b wait) int { return cmp.Or(cmp.Compare(a.until, b.until), a.step-b.step) }

func (d *driver) addWait(w wait) {
	at, _ := slices.BinarySearchFunc(d.waits, w, earlier)
	d.waits = slices.Insert(d.waits, at, w)
}

func (d *driver) setAlarm() {
	running := slices.IndexFunc(d.waits, func(w wait) bool { return !d.stopped.has(w.step) })
	if running < 0 {
		d.alarm.clear()
		return
	}
	first := d.waits[running]
	label, isCheck := d.alarmLabel(first)
	inTime := d.alarm.future != nil && d.alarm.until <= first.until
	isTrue := d.alarm.label == label && (isCheck || d.alarm.until == first.until)
	if inTime && (isTrue || !d.machine.Version.Has(rules.TrueLabels)) {
		return
	}
	d.alarm.clear()
	ctx, cancel := workflow.WithCancel(d.ctx)
	delay := time.Duration(max(first.until-d.now(), 1)) * time.Millisecond
	d.alarm = alarm{workflow.NewTimerWithOptions(ctx, delay, workflow.TimerOptions{Summary: summary(label)}), cancel, first.until, label}
}

// manyWaits is how many waits an alarm stands for without naming one, so that each of them need not set it anew.
const manyWaits = 20

// alarmLabel says what an alarm for the first wait stands for. A check promises no moment, so its label
// stays true if it rings early, and it can serve one wait after another. Changing a label needs a rule.
func (d *driver) alarmLabel(first wait) (label string, isCheck bool) {
	switch {
	case len(d.waits) >= manyWaits:
		return "check on " + strconv.Itoa(manyWaits) + " or more waits", true
	case first.timeout:
		return "check the " + first.summary, true
	}
	return first.summary, false
}

// endAlarm keeps a run that has ended from showing a timer that still waits.
func (d *driver) endAlarm() {
	if d.machine.Version.Has(rules.TrueLabels) {
		d.alarm.clear()
	}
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

// nextTimeout is how long it is until the first @timeout runs out, or 0 if there is none.
func (d *driver) nextTimeout() int64 {
	if i := slices.IndexFunc(d.waits, func(w wait) bool { return w.timeout }); i >= 0 {
		return max(d.waits[i].until-d.now(), 1)
	}
	return 0
}

// reached is the latest moment that is known to have come.
func (d *driver) reached() int64 {
	if d.alarm.rang() {
		return max(d.now(), d.alarm.until)
	}
	return d.now()
}

func (d *driver) takeDue() {
	now := d.reached()
	if d.alarm.rang() {
		d.alarm.clear()
	}
	for len(d.waits) > 0 && d.waits[0].until <= now {
		w := d.waits[0]
		d.waits = d.waits[1:]
		if w.retry != nil {
			d.queue = append(d.queue, *w.retry)
			continue
		}
		d.unlist(func(step int) bool { return step == w.step })
		d.resolve(w.step, effect.Result{})
	}
}

// stoppedClocks are the @timeouts of calls that stand still only because a rollover or an upgrade waits for other calls.
type stoppedClocks struct {
	steps []int // sorted
	since int64
}

func (s stoppedClocks) has(step int) bool {
	_, found := slices.BinarySearch(s.steps, step)
	return found
}

func (d *driver) stopClocks(holding bool) {
	if !holding || !d.machine.Version.Has(rules.RolloversStopClocks) {
		return
	}
	var busy []int
	for _, f := range d.flights {
		busy = append(busy, f.Step)
	}
	for _, w := range d.waits {
		busy = append(busy, w.step)
	}
	d.stopped = stoppedClocks{d.machine.IdleDeadlines(busy), d.now()}
}

// startClocks gives the stopped clocks back the time that has passed.
func (d *driver) startClocks() {
	if len(d.stopped.steps) == 0 {
		return
	}
	passed := d.now() - d.stopped.since
	for i, w := range d.waits {
		if d.stopped.has(w.step) {
			d.machine.Extend(w.step, passed)
			d.waits[i].until += passed
		}
	}
	slices.SortFunc(d.waits, earlier)
	d.stopped = stoppedClocks{}
}

// endTask makes what has been done durable, and lets the worker serve other runs.
func (d *driver) endTask() error {
	err := workflow.NewTimerWithOptions(d.ctx, time.Millisecond, workflow.TimerOptions{Summary: "computing"}).Get(d.ctx, nil)
	d.task = workflowTask{}
	return err
}
