package workflows

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/rules"
)

// How much is done before the driver yields to the deadlock detector, ends the workflow task, or
// continues as new. A replay meets these again, so changing one needs a rule.
const (
	sliceFuel      = 1_000_000
	taskFuel       = 20_000_000
	taskRecords    = 100
	rolloverFuel   = 80_000_000
	rolloverEvents = 2000
	rolloverBytes  = 8 << 20
	maxInFlight    = 64
	// savingFuel is what each byte of a run's values adds to rolloverFuel, so that saving them never outweighs the work between.
	savingFuel = 2
	// So too a run that was saved in many bytes gets an event for each savingBytes of them, up to mostEvents.
	savingBytes = 32
	mostEvents  = 8000
	// One instruction on a large value, or saving it, can outlast a workflow task. Only a new
	// execution can have longer tasks, so a run rolls over as soon as it holds heavyBytes.
	heavyBytes = 16 << 20
	heavyTask  = time.Minute
)

// driver is one execution of a run.
type driver struct {
	ctx        workflow.Context // outlives a cancellation, which the machine must see through
	cancelable workflow.Context
	*runner
	options contract.Options
	pinned  effect.Pinned
	machine *machine.Machine

	records   []effect.Record // not yet written
	queue     []job           // activities not yet started
	flights   []*flight
	waits     []wait // by moment, then step
	alarm     alarm
	approvals approvals
	receives  listed
	mail      mail
	wakeups   wakeups
	affinity  affinity
	stored    []storedResult // not yet fetched
	stopped   stoppedClocks
	heard     []string // the labels of the newest records of letters, for the details
	// lackedUntil has what no worker was found to have, and until when that is believed.
	lackedUntil map[string]int64
	upgrades    upgrades
	// firstRun is the run ID that the run first had, before any retry. Its idempotency keys begin with it.
	firstRun string
	// execution is the run ID that the run believes it has. A worker that sees another knows of a reset.
	execution string

	task          workflowTask
	digest        string
	fuel          int64
	fuelLimit     int64
	savedBytes    int  // of the snapshot that this execution began with
	intake        int  // bytes of stored results fetched
	heavy         bool // it holds too much for its workflow tasks' timeout
	canceled      bool
	unusedChanged bool // since the memo was written
	progressed    bool // so a rollover cannot repeat without anything being done
}

// workflowTask counts what the current workflow task has done.
type workflowTask struct {
	historyLength int
	fuel          int64
	records       int
	launches      int
}

func newDriver(ctx workflow.Context, shared *runner) *driver {
	steady, _ := workflow.NewDisconnectedContext(ctx)
	d := &driver{ctx: steady, cancelable: ctx, runner: shared, lackedUntil: map[string]int64{}}
	d.firstRun, d.execution = workflow.GetInfo(ctx).FirstRunID, workflow.GetInfo(ctx).OriginalRunID
	d.upgrades.signals = workflow.GetSignalChannel(steady, contract.UpgradeSignal)
	d.approvals.signals = workflow.GetSignalChannel(steady, contract.ApprovalSignal)
	d.wakeups.signals = workflow.GetSignalChannel(steady, contract.WakeSignal)
	return d
}

func (d *driver) session() string {
	return cmp.Or(d.options.Session, contract.PrivateSession(d.firstRun))
}

func (d *driver) now() int64 { return workflow.Now(d.ctx).UnixMilli() }

func (d *driver) drive() (result converter.RawValue, err error) {
	d.watchMachine()
	for {
		if length := workflow.GetInfo(d.ctx).GetCurrentHistoryLength(); length != d.task.historyLength {
			d.task = workflowTask{historyLength: length}
		}
		d.gather()
		rolling := d.shouldRollOver()
		holding := rolling || d.wantsUpgrade()
		busy := !holding && d.work()
		outcome := d.machine.Outcome()
		if busy && d.task.fuel < taskFuel && d.task.records < taskRecords && d.task.launches < maxInFlight {
			d.yield()
			continue
		}
		if err := d.publish(); err != nil {
			return result, err
		}
		switch {
		case (outcome != nil || rolling) && d.machine.Version.Has(rules.Inbox) && d.hasMail():
			// No letter may be left behind in this execution.
		case outcome != nil && len(d.records) == 0 && !d.releases():
			return d.conclude(outcome)
		case outcome != nil && len(d.records) == 0:
			d.release()
		case d.wantsUpgrade() && (len(d.flights) == 0 || d.machine.IsEnding()):
			err = d.upgrade()
		case rolling && len(d.flights) == 0:
			return result, d.rollOver()
		case busy:
			err = d.endTask()
		case !rolling && len(d.stored) > 0:
			d.fetchNext()
		default:
			d.stopClocks(holding)
			d.setAlarm()
			err = workflow.Await(d.ctx, d.anyReady)
		}
		if err != nil {
			return result, err
		}
	}
}

func (d *driver) watchMachine() {
	d.machine.Uncut = d.hooks.Uncut
	if d.hooks.Decided != nil {
		d.machine.Decided = func(decision effect.Decision) {
			d.hooks.Decided(workflow.GetInfo(d.ctx).WorkflowExecution.ID, decision)
		}
	}
}

func (d *driver) showStanding(s contract.Standing) {
	if d.hooks.Stands != nil {
		s.Pinned, s.Options, s.Session, s.FirstRun, s.Save = d.pinned, d.options, d.session(), d.firstRun, d.machine.Save
		s.Check, s.Notes = d.machine.Check, d.machine.Notes
		s.HostQueue = func() string { return d.affinity.Queue }
		d.hooks.Stands(s)
	}
}

// gather gives the machine all that has happened.
func (d *driver) gather() {
	if d.cancelable.Err() != nil && !d.canceled {
		d.canceled = true
		d.machine.Cancel()
	}
	d.startClocks()
	d.takeMail()
	d.takeUpgrades()
	d.takeResults()
	d.takeDue()
	d.takeWakeups()
	d.accept(d.machine.Drain())
}

func (d *driver) anyReady() bool {
	return (d.cancelable.Err() != nil && !d.canceled) || d.hasMail() || d.alarm.rang() || d.wakeupReady() || d.upgrades.signals.Len() > 0 ||
		slices.ContainsFunc(d.flights, func(f *flight) bool { return f.future.IsReady() })
}

func (d *driver) resolve(step int, result effect.Result) {
	d.progressed = true
	if d.hooks.Resolved != nil {
		d.hooks.Resolved(d.now(), contract.Given{Step: step, Result: result})
	}
	d.machine.Resolve(step, result)
}

// work computes one slice and starts what it asked for. It reports whether there is more to do at once.
func (d *driver) work() (busy bool) {
	if len(d.records) == 0 {
		if d.hooks.Computes != nil {
			d.hooks.Computes(d.now())
		}
		burnt, more := d.machine.Run(d.now(), sliceFuel)
		d.fuel, d.task.fuel, d.progressed = d.fuel+burnt, d.task.fuel+burnt, d.progressed || burnt > 0
		busy = d.accept(d.machine.Drain()) || more
		if burnt >= sliceFuel && workflow.GetInfo(d.ctx).WorkflowTaskTimeout < heavyTask {
			d.heavy = d.machine.Footprint() >= heavyBytes
		}
	} else {
		busy = true
	}
	d.writeRecords()
	if len(d.records) > 0 {
		return true
	}
	d.launch()
	return busy || (len(d.queue) > 0 && len(d.flights) < maxInFlight)
}

func (d *driver) showIssue(out machine.Output) {
	if d.hooks.Issued != nil && len(out.Effects)+len(out.Records)+len(out.Cancels)+len(out.Receipts) > 0 {
		d.hooks.Issued(contract.Issue{
			Now: d.now(), Effects: out.Effects, Records: out.Records, Cancels: out.Cancels, Receipts: out.Receipts, Tree: d.machine.Workspace.Tree,
			Pinned: &d.pinned, Options: d.options, Save: d.machine.Save, Open: d.machine.OpenCalls,
		})
	}
}

// accept takes on what the machine asks for, and reports whether that has already given it something new.
func (d *driver) accept(out machine.Output) (resolved bool) {
	d.showIssue(out)
	for _, cause := range out.Logs {
		workflow.GetLogger(d.ctx).Error("the machine met a fault", "cause", cause)
	}
	d.records = append(d.records, out.Records...)
	d.takeReceipts(out.Receipts)
	for _, e := range out.Effects {
		switch e.Kind() {
		case effect.KindTimer:
			d.addWait(wait{until: e.Timer.Until, step: e.Step, summary: e.Summary, wakeable: e.Timer.Wakeable, timeout: e.IsDeadline()})
		case effect.KindApproval:
			d.addWait(wait{until: e.Approval.Until, step: e.Step, summary: e.Summary})
			d.approvals.add(e)
			if d.hooks.Asked != nil && !workflow.IsReplaying(d.ctx) {
				d.hooks.Asked(workflow.GetInfo(d.ctx).WorkflowExecution.ID, *e.Approval)
			}
		case effect.KindReceive:
			d.addWait(wait{until: e.Receive.Until, step: e.Step, summary: e.Summary})
			d.receives.add(e)
		case effect.KindModel, effect.KindCompact, effect.KindTool, effect.KindBegin, effect.KindContext, effect.KindCommit,
			effect.KindSecret, effect.KindAffinity, effect.KindUnknown:
			d.queue = append(d.queue, job{Effect: e, traits: d.machine.TraitsOf(e)})
		}
	}
	if len(out.Cancels) == 0 {
		return false
	}
	slices.Sort(out.Cancels)
	canceled := func(step int) bool { _, found := slices.BinarySearch(out.Cancels, step); return found }
	resolved = d.withdraw(func(j job) bool { return canceled(j.Step) })
	d.unlist(canceled)
	for _, f := range d.flights {
		if canceled(f.Step) {
			f.canceled = true
			f.cancel()
		}
	}
	return resolved
}

func (d *driver) shouldRollOver() bool {
	if !d.progressed || d.canceled || (d.machine.Outcome() != nil && len(d.records) == 0) {
		return false
	}
	info, events := workflow.GetInfo(d.ctx), rolloverEvents
	if d.machine.Version.Has(rules.SmallSnapshots) {
		events = min(max(events, d.savedBytes/savingBytes), mostEvents)
	}
	if d.options.RolloverEvents > 0 {
		events = min(events, d.options.RolloverEvents)
	}
	if d.fuel >= max(d.fuelLimit, rolloverFuel) {
		d.fuelLimit = rolloverFuel + savingFuel*int64(d.machine.Footprint())
	}
	return d.heavy || d.intake >= intakeBytes || info.GetCurrentHistoryLength() >= events || info.GetCurrentHistorySize() >= rolloverBytes || d.fuel >= max(d.fuelLimit, rolloverFuel)
}

// yield lets the deadlock detector see that the workflow is alive, and adds no event.
func (d *driver) yield() {
	done := workflow.NewChannel(d.ctx)
	workflow.Go(d.ctx, func(workflow.Context) { done.Close() })
	done.Receive(d.ctx, nil)
}
