package workflows

import (
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
)

const (
	// hostPatience is how long a call waits on its host's own queue before the host counts as lost.
	hostPatience    = 10 * time.Second
	releasePatience = 2 * time.Second
	releaseDeadline = 30 * time.Second
	maxMoves        = 10 // of one call, which may be what kills each worker
)

// affinity keeps a run's browser, MCP, shell and file calls on one worker.
type affinity struct {
	Known bool   `json:"known,omitempty"`
	Queue string `json:"queue,omitempty"` // empty for the run's own
	// Keepers has the last effect.Result.Keeper for each keeperKey.
	Keepers   map[string]string `json:"holders,omitempty"`
	Residents bool              `json:"residents,omitempty"` // something may be open on the host

	searching bool
	searches  int
	anyWillDo bool  // no worker was found that lacks nothing
	held      []job // until a host is known
}

func (j job) needsHost() bool { return j.Tool != nil && j.Tool.Resource != "" }

func (j job) keeperKey() string { return j.KeeperKey(j.traits) }

// route gives the job to start for j: itself with its host's queue, a search for a host, or none.
func (a *affinity) route(j job) (routed job, ok bool) {
	if !j.needsHost() {
		return j, true
	}
	if a.Known {
		j.queue, j.keeper = a.Queue, a.Keepers[j.keeperKey()]
		a.Residents = a.Residents || j.traits.Resident || j.Tool.Workspace != nil
		return j, true
	}
	a.held = append(a.held, j)
	if a.searching {
		return j, false
	}
	a.searching = true
	a.searches++
	return job{id: fmt.Sprint("host.", a.searches), Effect: effect.Effect{Name: "orchard.host", Summary: "choose a worker for local tools", Affinity: &effect.AffinityUse{}}}, true
}

// foundHost ends a search. If it failed, so do the calls that waited for it.
func (d *driver) foundHost(result effect.Result) {
	held := d.affinity.held
	d.affinity.searching, d.affinity.held = false, nil
	if result.Lost == "" && result.Error == nil {
		d.affinity.Known, d.affinity.Queue, d.progressed = true, result.Queue, true
		d.queue = append(held, d.queue...)
		return
	}
	if result.Error == nil {
		result.Error = &effect.Failure{Kind: "tool", Message: "no worker could be chosen: " + result.Lost}
	}
	for _, j := range held {
		d.resolve(j.Step, effect.Result{Error: result.Error})
	}
}

func (a *affinity) note(j job, result effect.Result) {
	if result.Keeper == "" || !j.needsHost() {
		return
	}
	if a.Keepers == nil {
		a.Keepers = map[string]string{}
	}
	a.Keepers[j.keeperKey()] = result.Keeper
}

// neverStarted reports whether the last attempt waited for its host in vain. A never-again call has no other attempt.
func neverStarted(err error) bool {
	var timeout *temporal.TimeoutError
	return errors.As(err, &timeout) && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START
}

// move starts a call again on another worker, since its host is gone.
func (d *driver) move(j job) {
	if d.affinity.Known && d.affinity.Queue == j.queue {
		d.affinity.Known, d.affinity.Residents = false, false
		d.warn(j, "the worker that ran this run's local tools is gone; another takes over")
	}
	j.deferrals++
	j.moves++
	const why = "each worker that took it stopped answering"
	switch apart := d.machine.Version.Has(rules.HandBacks); {
	case apart && j.moves > maxMoves && j.Tool.NeverAgain: // It has one attempt, and that never began.
		d.resolve(j.Step, effect.Result{Error: &effect.Failure{Kind: "tool", Message: j.Name + " was not started: " + why}})
		return
	case j.moves > maxMoves, !apart && j.deferrals > maxMoves:
		d.resolve(j.Step, effect.Result{Lost: why})
		return
	}
	d.queue, d.progressed = append(d.queue, j), true
}

// releases reports whether release is a step of the loop, so that letters which come during it are still answered.
func (d *driver) releases() bool { return d.affinity.Residents && d.machine.Version.Has(rules.Inbox) }

// release closes what the run has open. If that fails, the host does it when it sees that the run is over.
func (d *driver) release() {
	if !d.affinity.Residents {
		return
	}
	defer func() { d.affinity.Residents = false }()
	j := job{id: "release", queue: d.affinity.Queue, Effect: effect.Effect{Name: "orchard.release", Summary: "close the browser and MCP servers", Affinity: &effect.AffinityUse{Release: true}}}
	if d.machine.Workspace.Tree != "" {
		j.Summary = "remove the worker's copy of the workspace"
	}
	options := d.activityOptions(j)
	options.ScheduleToStartTimeout, options.StartToCloseTimeout, options.RetryPolicy = releasePatience, releaseDeadline, retries(1)
	if err := workflow.ExecuteActivity(workflow.WithActivityOptions(d.ctx, options), j.Name, d.request(j)).Get(d.ctx, nil); err != nil {
		workflow.GetLogger(d.ctx).Warn("the run's host did not close what it had open", "error", err)
	}
}
