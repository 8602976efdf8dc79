// Package calendar reads and writes times. It knows no zone but UTC and fixed offsets: its callers bring the rules of others.
package calendar

import (
	"slices"
	"time"
)

// Period is a stretch of time in which a zone keeps one offset.
type Period struct {
	From   int64  `json:"from"`   // in Unix milliseconds
	Offset int64  `json:"offset"` // ahead of UTC, in milliseconds
	Name   string `json:"name"`   // such as CET
}

// Zone gives the period in which a moment lies.
type Zone func(moment int64) (Period, error)

// UTC is the zone of a time that names none.
func UTC(int64) (Period, error) { return Period{Name: "UTC"}, nil }

// Fixed gives the zone of a name that needs no rules: UTC, or an offset such as +05:30.
func Fixed(name string) (Zone, bool) {
	r := reader{rest: name}
	if !r.offset() || r.rest != "" {
		return nil, false
	}
	return func(int64) (Period, error) { return Period{Offset: r.ahead, Name: name}, nil }, true
}

// Find gives the one of some periods, which are in order and not none, that holds a moment.
func Find(periods []Period, moment int64) Period {
	next := slices.IndexFunc(periods, func(p Period) bool { return p.From > moment })
	if next < 0 {
		next = len(periods)
	}
	return periods[max(next-1, 0)]
}

// Clock gives a time whose parts are what the period's clocks show at a moment.
func (p Period) Clock(moment int64) time.Time { return time.UnixMilli(moment + p.Offset).UTC() }

const (
	minuteMillis = 60_000
	dayMillis    = 24 * 60 * minuteMillis
)

// momentOf finds when the zone's clocks show a reading. Of one that they show twice it gives
// the first, and one that they skip is read as if they had not yet been put forward.
func (z Zone) momentOf(reading int64) (int64, error) {
	before, err := z(reading - dayMillis)
	if err != nil {
		return 0, err
	}
	after, err := z(reading + dayMillis)
	if err != nil {
		return 0, err
	}
	for _, offset := range [...]int64{before.Offset, after.Offset} {
		if then, err := z(reading - offset); err != nil || then.Offset == offset {
			return reading - offset, err
		}
	}
	return reading - before.Offset, nil
}
