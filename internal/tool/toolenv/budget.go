package toolenv

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// Small is the most bytes that a call may hold without room in the budget.
	Small = 256 << 10
	// budgetBytes counts each result once, though a worker makes several copies on the way to the store.
	budgetBytes = 2 * MaxResult
)

// Budget bounds the bytes of the large results that a worker's calls hold at once. They get room in the order of asking.
type Budget struct{ free *semaphore.Weighted }

// NewBudget gives the one budget of a worker.
func NewBudget() *Budget { return &Budget{semaphore.NewWeighted(budgetBytes)} }

// Lease starts one activity's use of the budget. It holds nothing yet. A nil Budget gives a nil Lease.
func (b *Budget) Lease() *Lease {
	if b == nil {
		return nil
	}
	return &Lease{free: b.free}
}

// Lease is the room that one activity holds. A nil Lease has no limit.
type Lease struct {
	free *semaphore.Weighted

	mu       sync.Mutex
	held     int64
	released bool
}

// Take waits until there is room for size more bytes, or ctx is done. A small size never waits.
// Nor does a lease that holds room already, since two of those could wait for each other.
func (l *Lease) Take(ctx context.Context, size int64) error {
	if l == nil || size <= Small {
		return nil
	}
	size = min(size, budgetBytes)
	if l.holds() {
		if l.free.TryAcquire(size) {
			l.keep(size)
		}
		return nil
	}
	if err := l.free.Acquire(ctx, size); err != nil {
		return err
	}
	l.keep(size)
	return nil
}

func (l *Lease) holds() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held > 0
}

func (l *Lease) keep(size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released { // a tool may outlive its activity
		l.free.Release(size)
		return
	}
	l.held += size
}

// Release gives back all that the lease holds. It may be called again.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free.Release(l.held)
	l.held, l.released = 0, true
}
