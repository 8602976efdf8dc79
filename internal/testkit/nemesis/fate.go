package nemesis

import (
	"math/rand/v2"
	"time"
)

// Fate is what an operator does to one run.
type Fate struct {
	Acts    []Act
	Answers uint64 // bit n says whether the run's nth request to repeat an effect gets a yes
}

// Approves gives the answer to the run's nth request.
func (f Fate) Approves(n int) bool { return f.Answers>>(n%64)&1 == 1 }

// Act is a cancel or a reset. It follows the run's next call of the kind After, or else the run's end.
type Act struct {
	Reset bool
	After CallKind
	Lag   time.Duration
	// A reset goes back over this many rollovers, and then to the workflow task at this fraction of that history.
	Rollovers int
	Point     float64
}

// Fates deals the fates of one session's turns, in the order of their starts.
type Fates struct {
	random *rand.Rand
	resets *deck[[]bool] // for each act of a fate, whether it is a reset
}

// NewFates gives each session a sequence of its own, so that no fate depends on how fast the others run.
func NewFates(seed uint64, session int) *Fates {
	const reset, cancel = true, false
	random := rand.New(rand.NewPCG(seed, uint64(1+session)))
	twice := pick(random, []bool{reset, reset}, []bool{reset, cancel}, []bool{cancel, reset})
	return &Fates{random, newDeck(random, nil, nil, nil, nil, []bool{cancel}, []bool{reset}, []bool{reset}, twice)}
}

// Next gives the next turn's fate.
func (f *Fates) Next() Fate {
	fate := Fate{Answers: f.random.Uint64()}
	for _, reset := range f.resets.deal() {
		act := Act{Reset: reset, Lag: between(f.random, 0, 600*time.Millisecond)}
		if reset {
			act.After = pick(f.random, Budgeted, Pay, Stamp, NoCall, NoCall)
			act.Rollovers = pick(f.random, 0, 1, 2, 4)
			act.Point = f.random.Float64()
		} else {
			// A stamp comes just before the commit, which is where a cancel is hardest to get right.
			act.After = pick(f.random, Start, Budgeted, Pay, Stamp, Stamp)
		}
		fate.Acts = append(fate.Acts, act)
	}
	return fate
}
