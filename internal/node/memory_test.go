package node

import (
	"slices"
	"testing"
	"time"
)

func TestWhenRunsArePurged(t *testing.T) {
	const limit = 1600
	for name, c := range map[string]struct {
		gap    time.Duration
		heaps  []int64
		purges []int // by their places in heaps
	}{
		"below half the limit":            {time.Minute, []int64{100, 800, 300, 800}, nil},
		"parked runs pile up":             {time.Minute, []int64{500, 810, 50, 500, 810, 50}, []int{1, 4}},
		"they pile up quickly":            {time.Second, []int64{810, 50, 810, 920, 50}, []int{0, 3}},
		"the memory is not the cache's":   {time.Minute, []int64{1200, 1190, 1210, 1250, 1200}, []int{0}},
		"runs pile up on top of that":     {time.Minute, []int64{1200, 900, 950, 1010}, []int{0, 3}},
		"working runs come straight back": {time.Second, []int64{1200, 50, 1200, 1210, 1190, 1200}, []int{0}},
		"and are let go after the rest":   {purgeRest / 3, []int64{1200, 50, 1200, 1200}, []int{0, 3}},
	} {
		var pressure heapPressure
		var purges []int
		now := time.Now()
		for i, live := range c.heaps {
			now = now.Add(c.gap)
			if pressure.callsForPurge(live, limit, now) {
				purges = append(purges, i)
			}
		}
		if !slices.Equal(purges, c.purges) {
			t.Errorf("%s: purged at %v, want %v", name, purges, c.purges)
		}
	}
}
