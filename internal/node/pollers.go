package node

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/orchard/orchard/internal/core/machine"
)

const (
	// RecentPoll is longer than one poll, which lasts a minute, and shorter than the server's memory of dead workers.
	RecentPoll = 90 * time.Second
	// machineMark stands in the identity of every worker since release 1, before the version of its machine.
	machineMark = "@orch-machine-"
)

// identity is the name that a worker polls under: the SDK's own, with our mark.
func identity() string {
	host, _ := os.Hostname() // it only helps a person to find the process
	return fmt.Sprintf("%d@%s%s%d", os.Getpid(), host, machineMark, machine.Version)
}

// Pollers tells of the workers that have polled a queue within RecentPoll.
type Pollers struct {
	Queue    string
	Count    int
	Release1 []string // the process and host of each that has no mark
}

// Pollers asks the server who polls a queue.
func (c *Connection) Pollers(ctx context.Context, queue string) (Pollers, error) {
	described, err := c.Client.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	found := Pollers{Queue: queue}
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) >= RecentPoll {
			continue
		}
		found.Count++
		if !strings.Contains(poller.GetIdentity(), machineMark) {
			found.Release1 = append(found.Release1, strings.TrimSuffix(poller.GetIdentity(), "@"))
		}
	}
	slices.Sort(found.Release1)
	return found, err
}

// Warning is empty unless a worker of release 1 polls, which cannot hand back work that is too new for it.
func (p Pollers) Warning() string {
	if len(p.Release1) == 0 {
		return ""
	}
	return fmt.Sprintf("a worker of release 1 polled the task queue %s in the last %.0f s (%s). It may fail runs that are too new for it: stop it, if it still runs (docs/upgrading.md)",
		p.Queue, RecentPoll.Seconds(), strings.Join(p.Release1, ", "))
}
