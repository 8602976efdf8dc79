package embedded

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/orchard/orchard/internal/node/home"
)

// startTimeout bounds the wait for a server that neither answers nor fails.
const startTimeout = time.Minute

// A Lease keeps the server of a data folder running. It is safe for concurrent use.
type Lease struct {
	home     string
	folder   Folder
	lock     *flock.Flock
	lockFile os.FileInfo
	address  atomic.Pointer[string]
}

// Attach returns a lease on the server of the data folder dir once that server
// answers, starting it if need be. ctx bounds the wait, not the lease.
func Attach(ctx context.Context, dir string) (*Lease, error) {
	dir, err := home.Prepare(dir)
	if err != nil {
		return nil, err
	}
	folder := FolderIn(dir)
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return nil, home.Explain(dir, err)
	}
	l := &Lease{home: dir, folder: folder, lock: flock.New(folder.clientsLock())}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if _, err := l.lock.TryRLockContext(ctx, pollInterval); err != nil {
		return nil, l.explain(ctx, err)
	}
	if l.lockFile, err = l.lock.Stat(); err != nil {
		_ = l.Close()
		return nil, home.Explain(dir, err)
	}
	conn, err := l.connect(ctx)
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	_ = conn.Close()
	return l, nil
}

// Address returns the host and port at which the server last answered. A
// restarted server keeps its port unless another process has taken it.
func (l *Lease) Address() string { return *l.address.Load() }

// Close gives the lease up. The server exits a few seconds after its last lease.
func (l *Lease) Close() error { return l.lock.Close() }

// DialOptions make a gRPC client find the server anew at each reconnection,
// and start it again if it has died.
func (l *Lease) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.connect(ctx) }),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: startTimeout,
		}),
	}
}

func (l *Lease) connect(ctx context.Context) (net.Conn, error) {
	if !l.lock.RLocked() {
		return nil, fmt.Errorf("the lease on the embedded Temporal server is closed: %w", net.ErrClosed)
	}
	if replaced(l.folder.clientsLock(), l.lockFile) {
		return nil, fmt.Errorf("the data folder %s was deleted while in use", l.home)
	}
	turn := flock.New(l.folder.startLock())
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil {
		return nil, l.explain(ctx, err)
	}
	defer func() { _ = turn.Close() }()
	return l.findOrStart(ctx)
}

func (l *Lease) findOrStart(ctx context.Context) (net.Conn, error) {
	const maxStarts = 5
	var started *child
	for starts := 0; ; {
		alive, err := l.folder.serverAlive()
		if err != nil {
			return nil, l.explain(ctx, err)
		}
		switch {
		case alive:
			if conn, ok := l.dial(ctx); ok {
				return conn, nil
			}
		case started == nil:
			// A dead server's record must not be taken for its successor's.
			if err := os.Remove(l.folder.record()); err != nil && !os.IsNotExist(err) {
				return nil, l.explain(ctx, err)
			}
			if started, err = spawn(l.home); err != nil {
				return nil, fmt.Errorf("start the embedded Temporal server: %w", err)
			}
			starts++
		case started.exited():
			if !started.worthRetrying() || starts == maxStarts {
				return nil, fmt.Errorf("the embedded Temporal server could not start: %s", started.reason())
			}
			started = nil
		}
		select {
		case <-ctx.Done():
			return nil, l.explain(ctx, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

func (l *Lease) dial(ctx context.Context) (net.Conn, bool) {
	r, ok := l.folder.readRecord()
	if !ok {
		return nil, false
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Address)
	if err != nil {
		return nil, false
	}
	l.address.Store(&r.Address)
	return conn, true
}

func (l *Lease) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("waiting for the embedded Temporal server (its log is %s): %w", l.folder.Log(), ctx.Err())
	}
	return home.Explain(l.home, err)
}
