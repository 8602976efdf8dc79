package runs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Claims is a folder with a file for each private task queue whose run has not been seen to end.
// The file holds the run's ID, and the process that serves the queue keeps it locked. So a
// file that nobody locks marks an interrupted run, however its process ended.
type Claims string

const queuePrefix = "orch-run-"

// Claim is the right to be a private queue's only worker.
type Claim struct {
	Queue string
	lock  *flock.Flock
}

// New claims a new queue for a run that is about to start.
func (c Claims) New(id string) (*Claim, error) {
	queue := queuePrefix + strings.ToLower(rand.Text())
	lock := flock.New(filepath.Join(string(c), queue))
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return nil, fmt.Errorf("recording the run: %w", err)
	}
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("recording the run: %w", err)
	}
	claim := &Claim{queue, lock}
	if err := writeDurably(lock.Path(), id); err != nil {
		claim.Finish()
		return nil, fmt.Errorf("recording the run: %w", err)
	}
	return claim, nil
}

func writeDurably(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

// existing gives a lock that never creates its file, or nil for a queue that cannot be private.
func (c Claims) existing(queue string) *flock.Flock {
	if !strings.HasPrefix(queue, queuePrefix) || filepath.Base(queue) != queue {
		return nil
	}
	return flock.New(filepath.Join(string(c), queue), flock.SetFlag(os.O_RDONLY))
}

// Take claims an interrupted run's queue. It gives nil if the queue is served, or is not one of this folder's.
func (c Claims) Take(queue string) (*Claim, error) {
	lock := c.existing(queue)
	if lock == nil {
		return nil, nil
	}
	locked, err := lock.TryLock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("claiming the run: %w", err)
	}
	if !locked {
		return nil, nil
	}
	return &Claim{queue, lock}, nil
}

// abandoned reports whether the queue is one of this folder's and nobody serves it.
// Its lock is a shared one, so that two lookers don't take each other for the worker.
func (c Claims) abandoned(queue string) bool {
	lock := c.existing(queue)
	if lock == nil {
		return false
	}
	defer func() { _ = lock.Close() }()
	free, _ := lock.TryRLock()
	return free
}

// forget drops the claim of a run that has ended. A file that stays behind is harmless.
func (c Claims) forget(queue string) {
	if lock := c.existing(queue); lock != nil {
		_ = os.Remove(lock.Path())
	}
}

// Release leaves the run interrupted, unless it was finished.
func (c *Claim) Release() { _ = c.lock.Close() }

// Finish drops the claim of a run that has ended, or never began.
func (c *Claim) Finish() {
	c.Release()
	_ = os.Remove(c.lock.Path())
}

type claimed struct {
	queue, id string
	at        time.Time
}

// list gives the claims, newest first.
func (c Claims) list() ([]claimed, error) {
	entries, err := os.ReadDir(string(c))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []claimed
	for _, entry := range entries {
		info, statErr := entry.Info()
		id, readErr := os.ReadFile(filepath.Join(string(c), entry.Name()))
		if statErr == nil && readErr == nil && len(id) > 0 { // otherwise it is just coming or going
			all = append(all, claimed{entry.Name(), string(id), info.ModTime()})
		}
	}
	slices.SortFunc(all, func(a, b claimed) int { return b.at.Compare(a.at) })
	return all, nil
}
