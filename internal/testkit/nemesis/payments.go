package nemesis

import (
	"math"
	"slices"
	"time"
)

const (
	forever = time.Duration(math.MaxInt64)
	// transit is how long a request that has been sent may take to be logged.
	transit = 2 * time.Second
)

// permit allows one payment of an order. A run has one to begin with, and each yes gives another.
type permit struct {
	order string
	Span
}

func (c *checker) checkPayments(run *Run) {
	payments := run.CallsOf(Pay)
	permits := permitsOf(run)
	for _, payment := range payments {
		given := func(p permit) bool { return p.order == payment.Order && p.From <= payment.At }
		valid := func(p permit) bool { return given(p) && (payment.At <= p.To || c.pausedAfterProof(payment, p)) }
		if used := slices.IndexFunc(permits, valid); used >= 0 {
			permits = slices.Delete(permits, used, used+1)
		} else if slices.ContainsFunc(permits, given) {
			c.report(run, "worker %d paid order %s at %s, after the run had given that attempt up", payment.Worker, payment.Order, payment.At)
		} else {
			c.report(run, "worker %d paid order %s again at %s, unasked", payment.Worker, payment.Order, payment.At)
		}
	}
	for _, life := range run.Lives {
		for _, order := range life.End.Reply.Paid {
			if !slices.ContainsFunc(payments, func(payment Call) bool { return payment.Order == order }) {
				c.report(run, "it was told that order %s was paid, which it never was", order)
			}
		}
	}
}

// pausedAfterProof reports whether a late payment falls in the window that the docs leave open: its worker
// was paused when it could have proved its attempt live. An attempt that was permitted only after the worker
// had stopped has no such excuse.
func (c *checker) pausedAfterProof(payment Call, p permit) bool {
	return slices.ContainsFunc(c.Pauses, func(pause WorkerPause) bool {
		return pause.Worker == payment.Worker && p.From <= pause.From && pause.From <= p.To && payment.At <= pause.To+HeartbeatTimeout
	})
}

// permitsOf gives a run's permits, the oldest first.
func permitsOf(run *Run) (permits []permit) {
	if cleared := run.CallsOf(Clear); len(cleared) > 0 {
		first := Span{cleared[0].At, min(lastChance(run, 0), movedOn(run))}
		for _, payment := range run.CallsOf(Pay) {
			if !slices.Contains(permits, permit{payment.Order, first}) {
				permits = append(permits, permit{payment.Order, first})
			}
		}
	}
	for i, life := range run.Lives {
		for _, answer := range life.Answers {
			if answer.Approve {
				permits = append(permits, permit{answer.Order, Span{answer.At, lastChance(run, i)}})
			}
		}
	}
	return permits
}

// lastChance is when a payment of one life must have arrived. A reset or a termination waits for no
// worker, so after those a proof that was given just before is good for as long as a heartbeat is.
func lastChance(run *Run, life int) time.Duration {
	switch end := run.Lives[life].End; {
	case end.Status == Completed:
		return end.At + transit
	case end.Status != Open:
		return end.At + HeartbeatTimeout
	case life+1 < len(run.Lives):
		return run.Lives[life+1].Reset.To + HeartbeatTimeout
	}
	return forever
}

// movedOn is when the first life showed that it had the outcomes of all its payments.
func movedOn(run *Run) time.Duration {
	stamps := run.CallsOf(Stamp)
	if len(stamps) == 0 || run.wasReset() && stamps[0].At >= run.Lives[1].Reset.From {
		return forever
	}
	return stamps[0].At + transit
}
