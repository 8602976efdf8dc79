package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/lru"
)

const (
	progressCacheBytes = 16 << 20
	progressOverhead   = 256 // bytes of an entry, beside its JSON
	queryPatience      = time.Second
	progressPatience   = 2 * time.Minute
)

// progressCache has the newest progress of each execution that was looked at. Its zero value is ready.
type progressCache struct {
	once    sync.Once
	newest  *lru.Cache[progressAt]
	finding singleflight.Group
}

// progressAt is an execution's progress when its history had some length.
type progressAt struct {
	length int
	data   []byte // JSON, so that no two callers share a slice
	stale  error  // why the history does not replay
}

// progressOf gives nil for a run that has not paused yet. Only the first look at an execution replays it, and
// later ones if it has moved and no worker answers.
func (s *Service) progressOf(ctx context.Context, run *Run) (progress *contract.Progress, err error) {
	cache := &s.progress
	cache.once.Do(func() { cache.newest = lru.New[progressAt](progressCacheBytes) })
	id, execution, length, open := run.ID, run.execution, run.length, run.State.Open()
	finding := cache.finding.DoChan(fmt.Sprint(execution, "/", length), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), progressPatience) // Other callers wait for it too.
		defer cancel()
		return s.findProgress(ctx, id, execution, length, open)
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case shared := <-finding:
		if shared.Err != nil {
			return nil, shared.Err
		}
		found, _ := shared.Val.(progressAt)
		if found.stale != nil {
			return nil, found.stale
		}
		err = json.Unmarshal(found.data, &progress)
		return progress, err
	}
}

func (s *Service) findProgress(ctx context.Context, id, execution string, length int, open bool) (progressAt, error) {
	last, polled := s.progress.newest.Get(execution)
	if polled && last.length >= length {
		return last, nil
	}
	found := progressAt{length: length}
	var progress *contract.Progress
	if polled && open {
		progress = s.queryProgress(ctx, id, execution)
	}
	if progress == nil {
		loaded, err := s.History().Load(ctx, id, execution)
		if err != nil {
			return found, err
		}
		var paused atomic.Pointer[contract.Progress]
		found.stale = loaded.Replay(contract.Hooks{Paused: func(_ string, progress contract.Progress) { paused.Store(&progress) }})
		progress = paused.Load()
	}
	data, err := json.Marshal(progress)
	if err != nil {
		return found, err
	}
	found.data = data
	s.progress.newest.Put(execution, found, len(data)+progressOverhead)
	return found, nil
}

// queryProgress asks the run's worker, which has the machine in memory. It gives nil if none answers soon.
func (s *Service) queryProgress(ctx context.Context, id, execution string) (progress *contract.Progress) {
	ctx, cancel := context.WithTimeout(ctx, queryPatience)
	defer cancel()
	answer, err := s.Client.QueryWorkflow(ctx, id, execution, contract.StatusQuery)
	if err != nil || answer.Get(&progress) != nil {
		return nil
	}
	return progress
}
