package node

import (
	"context"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"

	sdk "go.temporal.io/sdk/worker"
)

const (
	// defaultMemoryLimit stands in for GOMEMLIMIT where that is not set.
	defaultMemoryLimit = 2 << 30
	heapCheckInterval  = 250 * time.Millisecond
	// purgeRest is how long runs that came straight back after a purge are left alone.
	purgeRest = 30 * time.Second
)

// shedRuns empties the SDK's cache of runs whenever the heap is too large, since that cache counts
// runs and not bytes. A run that is needed again is replayed from its history.
func shedRuns(ctx context.Context) {
	ticker := time.NewTicker(heapCheckInterval)
	defer ticker.Stop()
	var pressure heapPressure
	for purged := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if purged {
			debug.FreeOSMemory() // only a collection shows what the purge let go
		}
		purged = pressure.callsForPurge(liveHeap(), memoryLimit(), time.Now())
		if purged {
			// The SDK documents this for stopped workers only. In its source it takes the path of the cache's own
			// evictions, which happen at any time: each run is dropped under its lock, after its task in hand.
			sdk.PurgeStickyWorkflowCache()
		}
	}
}

// heapPressure is what has become of the live heap since the last purge.
type heapPressure struct {
	purgedAt       time.Time
	before, lowest int64
}

// callsForPurge is true above half the limit, where Go's collector starts to run short of room. But memory that a purge
// did not free, or that came straight back, is in use, and purging again would only replay the runs that use it.
func (p *heapPressure) callsForPurge(live, limit int64, now time.Time) bool {
	p.lowest = min(p.lowest, live)
	step := limit / 16
	stillGrowing := live > p.before+step
	refilled := live > p.lowest+step && now.Sub(p.purgedAt) >= purgeRest
	if live <= limit/2 || !stillGrowing && !refilled {
		return false
	}
	*p = heapPressure{purgedAt: now, before: live, lowest: live}
	return true
}

// liveHeap is as of the last collection.
func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func memoryLimit() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 { // a negative limit only reads it
		return limit
	}
	return defaultMemoryLimit
}
