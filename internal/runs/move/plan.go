package move

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/value"
)

// Request describes a move of a journal's run.
type Request struct {
	contract.Move
	Open   bool          // the run goes on, so its calls that have no result have not begun
	Pinned effect.Pinned // of the program to move to
	Now    int64         // Unix milliseconds
	// Session gives the state of a session's memories as it is now. changedBy names another run that has written it since a version, if one is known.
	Session func(memories []string, since int64) (now effect.Session, changedBy string, err error)
}

func refuse(format string, args ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, args...)}
}

func load(pinned effect.Pinned) (*machine.Program, error) {
	code, err := ir.Decode(pinned.IR)
	if err != nil {
		return nil, err
	}
	return machine.Load(code, pinned)
}

// planner works out one move.
type planner struct {
	Request
	journal *Journal
	old     *machine.Machine // as the run left it
	program *machine.Program
	session *effect.Session
}

// Plan runs a program on the journal, and gives the run as it then stands. If it cannot be moved, the error is a *Refusal.
func (j *Journal) Plan(ctx context.Context, request Request) (plan contract.Plan, report Report, err error) {
	p := &planner{Request: request, journal: j}
	if err := p.prepare(); err != nil {
		return plan, report, err
	}
	r, err := p.rerun(ctx, nil)
	if failure := p.old.Ending; err == nil && p.At == 0 && failure != nil && failure.Status == machine.Failed {
		if culprits := r.culprits(failure.Text); len(culprits) > 0 {
			r, err = p.rerun(ctx, culprits)
		}
	}
	if err != nil {
		return plan, report, err
	}
	return p.conclude(ctx, r)
}

// Check refuses a run that no program can take on.
func (j *Journal) Check() error {
	switch {
	case j.first == nil:
		return refuse("it never began, so there is nothing to keep: start it again")
	case j.first.Forked:
		return refuse("it is a fork, so its history lacks its first steps: move its original, or fork again")
	case j.first.Start == nil:
		return refuse("the first part of its history has expired")
	}
	return nil
}

func (p *planner) prepare() error {
	j := p.journal
	if err := j.Check(); err != nil {
		return err
	}
	before, err := load(j.last.Pinned)
	if err != nil {
		return err
	}
	saved, err := j.last.Save()
	if err != nil {
		return err
	}
	if p.old, err = machine.Restore(before, saved); err != nil {
		return err
	}
	if p.program, err = load(p.Pinned); err != nil {
		return refuse("the program cannot run: %v", err)
	}
	switch ending := p.old.Outcome(); {
	case ending != nil && ending.Status != machine.Failed && ending.Status != machine.Canceled:
		return refuse("it has %s, so there is nothing to continue", ending.Status)
	case p.program.Agents[0].Name != before.Agents[0].Name:
		return refuse("it is a run of %s, and the program's agent is %s", before.Agents[0].Name, p.program.Agents[0].Name)
	case p.At < 0 || p.At > p.old.LastStep:
		return refuse("it has no step %d: its last is %d", p.At, p.old.LastStep)
	}
	for _, waiting := range p.old.Waiting() { // A @timeout may have been given more time.
		if e := j.entries[waiting.Step]; e != nil {
			e.effect = waiting
		}
	}
	if j.openCalls != nil {
		for _, record := range j.openCalls(p.Now) {
			if _, known := j.records[record.Step]; !known {
				j.records[record.Step] = record
			}
		}
	}
	// A run that is still in line has loaded nothing, and asks for its session as usual.
	if j.session != nil || len(before.Locks(p.old.WhenBusy)) == 0 {
		return p.loadSession()
	}
	return nil
}

// loadSession gives the program the state that the run loaded, provided that no other turn has changed it.
func (p *planner) loadSession() error {
	j, memories := p.journal, p.program.Locks(p.old.WhenBusy)
	if len(memories) == 0 {
		return nil
	}
	var loaded effect.Session
	if j.session != nil {
		loaded = *j.session
	}
	now, changedBy, err := p.Session(memories, loaded.Version)
	if err != nil {
		return err
	}
	p.session = &effect.Session{Version: now.Version, State: slices.Clone(loaded.State)}
	expected := j.storedState()
	for _, v := range now.State {
		if !slices.Contains(j.memories, v.Memory) {
			p.session.State = append(p.session.State, v)
			continue
		}
		if same, known := expected[[2]string{v.Memory, v.Name}]; !p.Force && (!known || !slices.Contains(same, hashOf(v.Value))) {
			who := "another turn"
			if changedBy != "" {
				who = "run " + changedBy
			}
			return &Refusal{Reason: who + " has changed the session's state since this run read it, and a retry would write over that", Forcible: true}
		}
	}
	return nil
}

// storedState has, by memory and name, the values that the store may hold if only this run has touched it.
func (j *Journal) storedState() map[[2]string][]key {
	var known []effect.Variable
	if j.session != nil {
		known = slices.Clone(j.session.State)
	}
	for _, e := range j.entries {
		if e.effect.Commit != nil {
			known = append(known, e.effect.Commit.State...)
		}
	}
	state := map[[2]string][]key{}
	for _, v := range known {
		name := [2]string{v.Memory, v.Name}
		state[name] = append(state[name], hashOf(v.Value))
	}
	return state
}

func (p *planner) rerun(ctx context.Context, withheld map[int]bool) (*rerun, error) {
	j, start := p.journal, p.old.Start
	start.Version, start.FirstStep = machine.Version, p.old.LastStep+1
	start.Handler, start.Skill, start.Input = j.first.Start.Handler, j.first.Start.Skill, j.first.Start.Input
	start.Began = j.first.Start.Began
	m, err := machine.New(p.program, start)
	if err != nil {
		return nil, refuse("the program cannot take its input: %v", err)
	}
	m.RequestSuffix, m.DiscardedSteps, m.Inbox.Count = p.old.RequestSuffix, p.old.DiscardedSteps, p.old.Inbox.Count
	r := newRerun(m, j, p.At)
	r.session, r.withheld = p.session, withheld
	r.reopens = !slices.Equal(j.programs, []string{p.Pinned.Program})
	return r, r.play(ctx)
}

// conclude takes the machine from the end of the journal to the present.
func (p *planner) conclude(ctx context.Context, r *rerun) (plan contract.Plan, report Report, err error) {
	j := p.journal
	usage := p.old.Totals().Usage
	if !p.Open {
		usage.Unconfirmed = usage.Unconfirmed.Plus(p.old.Progress().Reserved)
	}
	report = p.report(r)
	report.Spend = usage.Spend
	r.AsksBeforeRepeats = p.old.AsksBeforeRepeats
	if err := p.guardNeverAgain(r, &report); err != nil {
		return plan, report, err
	}
	p.renewWaits(r)
	r.Recount(usage)
	if err := r.settle(ctx, p.Now); err != nil {
		return plan, report, err
	}
	if ending := r.Ending; ending != nil && ending.Status == machine.Failed {
		return plan, report, refuse("it would fail at once, %s: %s: %s", place(ending.Trace.At), ending.Kind, value.Clip(ending.Text, 500))
	}
	plan = contract.Plan{Usage: usage, Pinned: p.Pinned, Options: j.last.Options, FirstRun: j.last.FirstRun, Records: r.newRecords()}
	plan.Receipts = r.newReceipts()
	plan.Keepers, plan.HostQueue = r.keepers, j.last.HostQueue()
	plan.Options.Session, plan.Options.Program = p.old.Session, p.Pinned.Program
	plan.Left, plan.Redone = p.leftAndRedone(r)
	plan.Machine, err = r.Save()
	return plan, report, err
}

func place(at string) string {
	if at == "" {
		return "with no new call made"
	}
	return "at " + at
}

func (p *planner) report(r *rerun) (report Report) {
	for _, step := range slices.Sorted(maps.Keys(p.journal.entries)) {
		e := p.journal.entries[step]
		if e.result == nil || e.effect.Tool == nil && e.result.Reply == nil {
			continue
		}
		report.Steps++
		switch _, claimed := r.claims[step]; {
		case r.given[step]:
			report.KeptSteps++
			report.KeptSpend = report.KeptSpend.Plus(e.cost())
		case e.effect.Model != nil:
			r.DiscardedSteps++
		case e.effect.Tool.Writes && !e.neverAgain() && !claimed && e.effect.Tool.Workspace == nil:
			report.Repeats = append(report.Repeats, e.effect.Summary)
		}
	}
	// New steps have the highest numbers, and are told before what the run was waiting for anyway.
	for _, e := range r.Waiting() {
		if e.IsDeadline() || e.Commit != nil && e.Commit.Release {
			continue
		}
		isNew := e.Step > p.old.LastStep
		if report.Next == "" || isNew {
			report.Next, report.NextAt = summaryOf(e), e.At
		}
		if isNew {
			break
		}
	}
	return report
}

// guardNeverAgain sees to it that no never-again effect of the run's is done a second time unasked.
func (p *planner) guardNeverAgain(r *rerun, report *Report) error {
	for _, step := range slices.Sorted(maps.Keys(p.journal.entries)) {
		e := p.journal.entries[step]
		attempted := e.result != nil || e.doubtful || !p.Open
		if !e.neverAgain() || !attempted || r.given[step] {
			continue
		}
		chosen := p.At != 0 && step >= p.At
		switch _, claimed := r.claims[step]; {
		case r.Pending[step] != nil:
			r.AskBefore(step)
		case claimed: // The machine has cancelled it, and knows that its outcome is unknown.
			continue
		case p.Force || chosen:
			r.AsksBeforeRepeats = true
		default:
			reason := fmt.Sprintf("it has done step %d, %s (%s), which is never done twice, and the program does not arrive at it", step, summaryOf(e.effect), e.effect.At)
			return &Refusal{Reason: reason, Forcible: true}
		}
		report.InDoubt = append(report.InDoubt, e.effect.Summary)
	}
	for _, e := range r.Waiting() {
		// A call that the machine let through before it knew is taken back, and then asks.
		if r.AsksBeforeRepeats && e.Tool != nil && e.Tool.NeverAgain {
			r.Resolve(e.Step, effect.Result{Unsent: true})
		}
	}
	return nil
}

// renewWaits gives their full time to the timeouts and requests that nobody could have acted on. A sleep ends when it would have.
func (p *planner) renewWaits(r *rerun) {
	for _, e := range r.Waiting() {
		if !p.Open || e.Step > p.old.LastStep {
			r.Extend(e.Step, p.Now+r.lengths[e.Step]-e.Until())
		}
	}
}

// newRecords leaves out what the run has said already.
func (r *rerun) newRecords() []effect.Record {
	return slices.DeleteFunc(r.records, func(record effect.Record) bool {
		before, known := r.journal.records[record.Step]
		return known && (record.Outcome == "started" || record.Outcome == before.Outcome)
	})
}

func (p *planner) leftAndRedone(r *rerun) (left, redone []int) {
	for step, e := range p.journal.entries {
		switch _, claimed := r.claims[step]; {
		case !claimed:
			left = append(left, step)
		case !r.given[step] && (e.result != nil || e.neverAgain() && !p.Open):
			redone = append(redone, step)
		}
	}
	for step := range p.journal.records {
		if _, isEffect := p.journal.entries[step]; !isEffect && !r.recorded[step] {
			left = append(left, step)
		}
	}
	slices.Sort(left)
	slices.Sort(redone)
	return left, redone
}
