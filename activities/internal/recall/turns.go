package recall

import (
	"context"
	"sync"
)

// turns is a lock for each key, so that runs that need the same thing at once make it once.
type turns struct{ taken sync.Map }

func (t *turns) take(ctx context.Context, key string) (done func(), err error) {
	mine := make(chan struct{})
	for ctx.Err() == nil {
		theirs, busy := t.taken.LoadOrStore(key, mine)
		if !busy {
			return func() {
				t.taken.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}
