package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
)

const (
	// A call is offered around for about twenty seconds before a worker that lacks something may answer with its error.
	// The offers are counted, and not the time: each is a draw among all the workers, and one may be lost to a dead one.
	maxOffers = 40
	// A server's timers may take a second however short they are, so the offers go out two at a time.
	offersAtOnce = 2
	offerGap     = time.Second
	// The search for a host gives up sooner and never pauses, since the run may not need what the workers lack.
	maxHostOffers = 16
	// lackMemory is how long a run then believes that every worker lacks the same thing.
	lackMemory = 5 * time.Minute
)

// handedBack gives the error of a worker that did nothing with an activity, or nil.
func (d *driver) handedBack(err error) *temporal.ApplicationError {
	for ; err != nil; err = errors.Unwrap(err) {
		refusal, ok := errors.AsType[*temporal.ApplicationError](err)
		if ok && (refusal.Type() == effect.NotStarted || refusal.Type() == effect.Unable) {
			return refusal
		}
		// A worker that cannot load an activity's input says so in a cause, which the SDK wraps.
		if !d.machine.Version.Has(rules.HandBacks) {
			break
		}
	}
	return nil
}

// postpone offers a job again later, and ever more rarely.
func (d *driver) postpone(j job, reason string) {
	d.offerAgain(j, reason, min(250*time.Millisecond<<min(j.deferrals, 10), longestRetryGap))
}

func (d *driver) offerAgain(j job, reason string, gap time.Duration) {
	if j.deferrals == 0 {
		d.warn(j, j.Name+" waits: "+reason)
	}
	j.deferrals++
	d.progressed = true
	d.addWait(wait{until: d.now() + gap.Milliseconds(), step: j.Step, summary: reason, retry: &j})
}

func (d *driver) warn(j job, text string) {
	d.records = append(d.records, effect.Record{Step: j.Step, Parent: j.Parent, Kind: "warning", At: j.At, Text: text})
}

// passOn looks for a worker that has what the last one lacked. When it gives up, the next one answers as best it can.
func (d *driver) passOn(j job, lack string) {
	now := d.now()
	j.refusals++
	if j.refusals > maxOffers {
		d.lackedUntil[lack] = now + lackMemory.Milliseconds()
	}
	if j.Affinity != nil && j.refusals > maxHostOffers {
		d.affinity.anyWillDo = true
	}
	j.lastOffer = now < d.lackedUntil[lack]
	if j.needsHost() && !j.lastOffer && d.affinity.Queue == j.queue {
		d.affinity.Known = false
	}
	if j.lastOffer || j.Affinity != nil || j.refusals%offersAtOnce == 0 {
		j.deferrals++
		d.queue = append(d.queue, j)
		return
	}
	d.offerAgain(j, lack, offerGap)
}

// isPatient reports whether a job may still go to another worker. A local call may not once its host holds something of the run's.
func (d *driver) isPatient(j job) bool {
	if j.Affinity != nil && d.affinity.anyWillDo {
		return false
	}
	return d.machine.Version.Has(rules.HandBacks) && !j.lastOffer && (!j.needsHost() || len(d.affinity.Keepers) == 0)
}
