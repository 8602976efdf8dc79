package move

import (
	"context"
	"maps"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
)

const sliceFuel = 1_000_000

// rerun is one pass of a program over a journal. It is the machine's Past.
type rerun struct {
	*machine.Machine
	journal  *Journal
	session  *effect.Session // for the machine's Begin; nil leaves that to be done
	withheld map[int]bool    // steps whose results are not given
	reopens  bool            // the journal's conversations may have another persona or other tools

	unclaimed map[key][]int // steps, ascending
	claims    map[int]claim
	recorded  map[int]bool // claimed records
	given     map[int]bool
	canceled  map[int]bool
	lengths   map[int]int64 // of each open wait, in milliseconds
	records   []effect.Record
	receipts  []effect.Receipt
	keepers   map[string]string // as the results that are kept have left them
	batch     int
	over      bool // the journal is used up

	// What depends on what: a clock that ticks with each claim and result, and the tree of tasks.
	clock   int
	givenAt map[int]int
	parents map[int]int
	threw   map[int]string
}

type claim struct{ task, at int }

func newRerun(m *machine.Machine, j *Journal, from int) *rerun {
	r := &rerun{
		Machine: m, journal: j, unclaimed: map[key][]int{}, claims: map[int]claim{}, recorded: map[int]bool{}, given: map[int]bool{},
		canceled: map[int]bool{}, lengths: map[int]int64{}, givenAt: map[int]int{}, parents: map[int]int{}, threw: map[int]string{},
		keepers: map[string]string{},
	}
	for _, step := range slices.Sorted(maps.Keys(j.entries)) {
		if e := j.entries[step]; from == 0 || step < from {
			r.unclaimed[e.key] = append(r.unclaimed[e.key], step)
		}
	}
	for _, step := range slices.Sorted(maps.Keys(j.records)) {
		if k := keyOfRecord(j.records[step]); from == 0 || step < from {
			r.unclaimed[k] = append(r.unclaimed[k], step)
		}
	}
	m.Past = r
	return r
}

// play gives the machine the journal's results, in the batches and at the moments in which they first came.
func (r *rerun) play(ctx context.Context) error {
	r.recallRefusedLetters()
	for r.batch = 0; r.batch < len(r.journal.batches); r.batch++ {
		for _, came := range r.journal.batches[r.batch].arrivals {
			if e := r.journal.entries[came.step]; e != nil && e.batch == r.batch {
				r.give(came.step)
			}
			r.redeliver(came.letter)
		}
		if r.batch < r.journal.loadedIn { // The run was still in line, and only letters came.
			continue
		}
		if err := r.settle(ctx, r.journal.batches[r.batch].now); err != nil {
			return err
		}
	}
	r.over = true
	return nil
}

// settle runs the machine until it waits for a later batch, or for something new.
func (r *rerun) settle(ctx context.Context, now int64) error {
	for busy := true; busy && ctx.Err() == nil; {
		_, busy = r.Run(now, sliceFuel)
		out := r.Drain()
		r.records, r.receipts = append(r.records, out.Records...), append(r.receipts, out.Receipts...)
		for _, step := range out.Cancels {
			r.canceled[step] = true
		}
		for _, e := range out.Effects {
			busy = r.answerAtOnce(e) || busy
		}
		for _, step := range out.Cancels {
			busy = r.endCanceled(step) || busy
		}
	}
	return ctx.Err()
}

func (r *rerun) answerAtOnce(e effect.Effect) bool {
	switch {
	case r.over:
		return false
	case e.Begin != nil && r.session != nil:
		r.Resolve(e.Step, effect.Result{Session: r.session})
	case e.IsOwnWait():
		r.Resolve(e.Step, effect.Result{})
	default:
		known := r.journal.entries[e.Step]
		return known != nil && known.batch <= r.batch && r.give(e.Step)
	}
	return true
}

// endCanceled ends an effect that the machine no longer wants, unless the journal has its end still to come.
func (r *rerun) endCanceled(step int) bool {
	e := r.journal.entries[step]
	switch {
	case r.Pending[step] == nil:
		return false
	case r.usable(e) && !r.over:
		return e.batch <= r.batch && r.give(step)
	case e != nil && e.neverAgain() && (e.result != nil || e.doubtful):
		r.Resolve(step, effect.Result{Lost: "it was cancelled"})
	default:
		r.Resolve(step, effect.Result{Unsent: true})
	}
	return true
}

// usable is false for a failure that only the run's own cancellation caused, unless this machine has cancelled the call too.
func (r *rerun) usable(e *entry) bool {
	if e == nil || e.result == nil || r.withheld[e.effect.Step] {
		return false
	}
	return !e.canceled || !e.failed() || r.canceled[e.effect.Step]
}

func (r *rerun) give(step int) bool {
	e := r.journal.entries[step]
	if r.Pending[step] == nil || !r.usable(e) {
		return false
	}
	result := *e.result
	result.Past = &effect.Past{Cost: e.cost(), Reopens: r.reopens}
	if asked := r.Pending[step].Effect; result.Keeper != "" && asked.Tool != nil {
		r.keepers[asked.KeeperKey(r.TraitsOf(asked))] = result.Keeper
	}
	r.clock++
	r.given[step], r.givenAt[step] = true, r.clock
	r.Resolve(step, result)
	return true
}

// take gives the first unclaimed step with a key. Once the journal is used up, only one that still waits will do.
func (r *rerun) take(k key) int {
	steps := r.unclaimed[k]
	i := slices.IndexFunc(steps, func(step int) bool {
		e := r.journal.entries[step]
		return !r.over || e == nil || e.result == nil && e.effect.IsWait()
	})
	if i < 0 {
		return 0
	}
	step := steps[i]
	if i == 0 {
		r.unclaimed[k] = steps[1:]
	} else {
		r.unclaimed[k] = slices.Delete(steps, i, i+1)
	}
	return step
}

func (r *rerun) Claim(asked *effect.Effect, task int) int {
	if asked.Begin != nil {
		return 0
	}
	length := asked.Until() - r.Now
	step := r.take(keyOf(*asked, r.Now))
	e := r.journal.entries[step]
	// A call of a tool keeps its step, and so its key. Anything else that is done again is new, and can be told apart in a trace.
	if e != nil && e.effect.Tool == nil && (r.withheld[step] || !e.effect.IsWait() && !r.usable(e) && !e.canceled) {
		e = nil
	}
	if e == nil {
		r.lengths[r.LastStep+1] = length
		return 0
	}
	r.clock++
	r.claims[step], r.lengths[step] = claim{task, r.clock}, length
	switch {
	case asked.Timer != nil:
		asked.Timer.Until = e.effect.Timer.Until
	case asked.Approval != nil:
		asked.Approval.ID, asked.Approval.Until = e.effect.Approval.ID, e.effect.Approval.Until
	case asked.Receive != nil:
		asked.Receive.Until = e.effect.Receive.Until
	}
	return step
}

func (r *rerun) ClaimRecord(record effect.Record) int {
	step := r.take(keyOfRecord(record))
	r.recorded[step] = true
	return step
}

// Excuses lets what the run has done stand under a lower cap. Where a cap stopped the run itself, one stops this machine too.
func (r *rerun) Excuses(call *effect.Effect) bool {
	if r.over || r.journal.batches[r.batch].refused {
		return false
	}
	if call != nil {
		steps := r.unclaimed[keyOf(*call, r.Now)]
		return len(steps) > 0 && r.usable(r.journal.entries[steps[0]])
	}
	for step, e := range r.journal.entries {
		if _, claimed := r.claims[step]; !claimed && e.issuedIn == r.batch && r.usable(e) {
			return true
		}
	}
	return false
}

func (r *rerun) Spawned(task, parent int)       { r.parents[task] = parent }
func (r *rerun) Threw(step int, message string) { r.threw[step] = message }

// culprits finds what stopped a run that failed with a message: the result that threw it, and each
// failure after which nothing that could depend on it succeeded. The others the run has dealt with.
func (r *rerun) culprits(message string) map[int]bool {
	own, beneath := map[int]int{}, map[int]int{} // by task, the last claim that succeeded
	succeeded := func(c claim) {
		own[c.task] = max(own[c.task], c.at)
		for task := c.task; task != 0 && beneath[task] < c.at; task = r.parents[task] {
			beneath[task] = c.at
		}
	}
	for _, record := range r.records { // An event is no result, but the run got further by it too.
		if c, claimed := r.claims[record.Step]; claimed && record.Kind == "event" && record.Outcome == "ok" {
			succeeded(c)
		}
	}
	var failures []int
	fatal := 0
	for step := range r.given {
		e, c := r.journal.entries[step], r.claims[step]
		thrown, threw := r.threw[step]
		switch {
		case threw || e.failed():
			failures = append(failures, step)
		case e.effect.Timer == nil && e.effect.Context == nil:
			succeeded(c)
		}
		if threw && thrown == message && r.givenAt[step] > r.givenAt[fatal] {
			fatal = step
		}
	}
	found := map[int]bool{}
	for _, step := range failures {
		task := r.claims[step].task
		latest := beneath[task]
		for ; task != 0; task = r.parents[task] {
			latest = max(latest, own[task])
		}
		if latest < r.givenAt[step] || step == fatal {
			found[step] = true
		}
	}
	return found
}
