package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const (
	idleTimeout   = 3 * time.Second
	watchInterval = 50 * time.Millisecond
	// claimTimeout outlasts the instants for which clients probe the server's lock.
	claimTimeout = 2 * time.Second
)

// ErrClaimed means that another process is the folder's server.
var ErrClaimed = errors.New("another server has this data folder")

// claimed keeps the lock from being collected, and so released, while the
// process can still write to the database.
var claimed *Claim

// A Claim is the sole right to serve a folder. It lasts until the process ends.
type Claim struct {
	folder   Folder
	lock     *flock.Flock
	lockFile os.FileInfo
}

// Claim makes this process the folder's server.
func (f Folder) Claim(ctx context.Context) (*Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	lock := flock.New(f.serverLock())
	if _, err := lock.TryLockContext(ctx, pollInterval/2); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrClaimed
	} else if err != nil {
		return nil, err
	}
	info, err := lock.Stat()
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	claimed = &Claim{folder: f, lock: lock, lockFile: info}
	return claimed, nil
}

// Publish tells clients that the server answers at address.
func (c *Claim) Publish(address string) error {
	data, err := json.Marshal(record{Address: address, PID: os.Getpid()})
	if err != nil {
		return err
	}
	return os.WriteFile(c.folder.record(), data, 0o600)
}

// AwaitRetirement returns when the server should exit: it has had no client for
// a while, its folder is gone, or ctx is done. No client finds it afterwards.
func (c *Claim) AwaitRetirement(ctx context.Context) error {
	clients := flock.New(c.folder.clientsLock(), flock.SetFlag(os.O_RDWR))
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	for lastClient := time.Now(); ; {
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
		if replaced(c.folder.serverLock(), c.lockFile) {
			return nil // any record there now is another server's
		}
		if ctx.Err() != nil {
			return c.withdraw()
		}
		alone, err := clients.TryLock()
		switch {
		case errors.Is(err, os.ErrNotExist):
			return c.withdraw()
		case err != nil:
			return fmt.Errorf("look for clients: %w", err)
		case !alone:
			lastClient = time.Now()
		case time.Since(lastClient) >= idleTimeout:
			return errors.Join(c.withdraw(), clients.Unlock())
		}
		if err := clients.Unlock(); err != nil {
			return fmt.Errorf("let clients in: %w", err)
		}
	}
}

func (c *Claim) withdraw() error {
	if err := os.Remove(c.folder.record()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
