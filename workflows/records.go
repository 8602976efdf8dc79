package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
)

// recording is a local activity's argument, which is not stored; its result is.
type recording struct {
	record effect.Record
	name   string // in history; see RecordNames
	run    string
	notify func(run string, record effect.Record)
}

// MarshalJSON lets an audit's interceptor read the record.
func (r recording) MarshalJSON() ([]byte, error) { return json.Marshal(r.record) }

func writeRecord(r recording) (effect.Record, error) {
	if r.notify != nil {
		r.notify(r.run, r.record)
	}
	return r.record, nil
}

// writeRecords writes as many as the workflow task has room for, one by one so that they keep their order.
func (d *driver) writeRecords() {
	for len(d.records) > 0 && d.task.records < taskRecords {
		record := d.records[0]
		d.records, d.progressed = d.records[1:], true
		encoded, _ := json.Marshal(record)         // strings and numbers cannot fail
		d.task.records += 1 + len(encoded)/(4<<10) // a long one counts as several
		label, name := describe(record), record.Kind
		if d.machine.Version.Has(rules.TrueLabels) {
			name = label
		}
		if tellsOfLetter(record) {
			d.heard = append(d.heard[max(len(d.heard)+1-shownItems, 0):], label)
		}
		ctx := workflow.WithLocalActivityOptions(d.ctx, workflow.LocalActivityOptions{
			StartToCloseTimeout: time.Minute, RetryPolicy: retries(1), Summary: summary(label),
		})
		argument := recording{record, name, workflow.GetInfo(ctx).WorkflowExecution.ID, d.hooks.Record}
		if err := workflow.ExecuteLocalActivity(ctx, writeRecord, argument).Get(ctx, nil); err != nil {
			workflow.GetLogger(ctx).Warn("a record was not written", "step", record.Step, "error", err)
		}
	}
}
