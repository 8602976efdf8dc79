// Package nemesis is the pure half of the chaos test: it draws a plan of faults from a seed,
// and checks the log of what followed against the promises in docs/durability.md.
package nemesis

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// HeartbeatTimeout is how long a fleet waits for a silent worker.
const HeartbeatTimeout = 15 * time.Second

// The workers of a fleet are numbered from 0, and the last is the unequal one.
const (
	Workers    = 3
	Unequal    = Workers - 1
	AllWorkers = -1
)

// FaultKind is something that is done to a worker, or to its link to a server.
type FaultKind string

const (
	Kill          FaultKind = "kill"
	Pause         FaultKind = "pause"
	StallTemporal FaultKind = "stall Temporal"
	CutTemporal   FaultKind = "cut Temporal"
	StallStore    FaultKind = "stall the store"
	CutStore      FaultKind = "cut the store"
)

// Fault begins at a time after the storm's start.
type Fault struct {
	Kind      FaultKind
	Worker    int // or AllWorkers
	At, Lasts time.Duration
}

func (f Fault) String() string {
	victim := fmt.Sprint("worker ", f.Worker)
	if f.Worker == AllWorkers {
		victim = "all workers"
	}
	return fmt.Sprintf("%s, %s, for %s", f.Kind, victim, f.Lasts.Round(100*time.Millisecond))
}

// Lack is what the unequal worker is started without.
type Lack string

const (
	LacksKey  Lack = "key"
	LacksFlag Lack = "flag"
)

// Plan is what a seed does to a fleet.
type Plan struct {
	Lack   Lack
	Faults []Fault // by their start
}

// Draw gives the plan for a storm of this length. Long faults follow one another, and short ones fall among them.
func Draw(seed uint64, storm time.Duration) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	plan := Plan{Lack: []Lack{LacksKey, LacksFlag}[seed%2]} // so that any two seeds in a row meet both
	plan.Faults = slices.Concat(longFaults(random, storm), shortFaults(random, storm))
	slices.SortStableFunc(plan.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return plan
}

// longFaults outlast the heartbeat timeout. Every other one is a pause, so that even a short storm has one.
func longFaults(random *rand.Rand, storm time.Duration) (faults []Fault) {
	links := newDeck(random, StallTemporal, CutTemporal, StallStore, CutStore)
	for at := between(random, time.Second, 3*time.Second); at+HeartbeatTimeout < storm; {
		fault := Fault{Kind: Pause, Worker: random.IntN(Unequal), At: at}
		fault.Lasts = HeartbeatTimeout + between(random, 6*time.Second, 10*time.Second)
		if len(faults)%2 == 1 {
			fault.Kind = links.deal()
			fault.Lasts = HeartbeatTimeout + between(random, time.Second, 6*time.Second)
		}
		faults = append(faults, fault)
		at += fault.Lasts + between(random, time.Second, 4*time.Second)
	}
	return faults
}

func shortFaults(random *rand.Rand, storm time.Duration) (faults []Fault) {
	kinds := newDeck(random, Kill, Kill, StallTemporal, CutTemporal, StallStore, CutStore)
	for at := between(random, time.Second, 4*time.Second); at < storm; {
		fault := Fault{Kind: kinds.deal(), Worker: random.IntN(Workers), At: at}
		if fault.Kind != Kill {
			fault.Worker = pick(random, fault.Worker, fault.Worker, AllWorkers)
			fault.Lasts = between(random, 500*time.Millisecond, 5*time.Second)
		}
		faults = append(faults, fault)
		at += fault.Lasts + between(random, time.Second, 4*time.Second)
	}
	return faults
}

// deck deals each of its cards once before it deals any again, so that a few draws meet every kind.
type deck[T any] struct {
	random *rand.Rand
	cards  []T
	dealt  int
}

func newDeck[T any](random *rand.Rand, cards ...T) *deck[T] {
	return &deck[T]{random: random, cards: cards}
}

func (d *deck[T]) deal() T {
	at := d.dealt % len(d.cards)
	if at == 0 {
		d.random.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
	}
	d.dealt++
	return d.cards[at]
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
