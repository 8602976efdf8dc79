package workflows

import (
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
)

// intakeBytes is how much of stored results one execution takes in, since a replay loads them all at once.
const intakeBytes = 32 << 20

// storedResult is a step's result that is too large to take in beside others.
type storedResult struct {
	Step int `json:"step"`
	effect.Stored
}

// fetchNext gives the machine the oldest stored result. They come one at a time, so that
// the program has dropped what it does not keep of each before the next is in memory.
func (d *driver) fetchNext() {
	next := d.stored[0]
	d.stored = d.stored[1:]
	d.intake += next.Bytes
	var result effect.Result
	if err := errand(d, effect.FetchActivity, "fetch."+strconv.Itoa(next.Step), "take in a large result", next.Stored, &result); err != nil {
		result = effect.Result{Lost: d.whyLost(err)}
	}
	d.resolve(next.Step, result)
}

// errand runs a short activity of the driver's own, and does nothing else until it has ended.
func errand[In, Out any](d *driver, name, id, summary string, input In, into *Out) error {
	options := d.activityOptions(job{id: id, Effect: effect.Effect{Summary: summary}})
	options.RetryPolicy.NonRetryableErrorTypes = nil // a worker of release 1 hands it back
	err := take(d, workflow.ExecuteActivity(workflow.WithActivityOptions(d.ctx, options), name, input), into)
	d.task = workflowTask{}
	return err
}
