package workflows

import (
	"encoding/json"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
)

// recording is a local activity's argument, which is not stored; its result is.
type recording struct {
	record effect.Record
	run    string
	notify func(run string, record effect.Record)
}

// MarshalJSON lets an audit's interceptor read the record.
func (r recording) MarshalJSON() ([]byte, error) { return json.Marshal(r.record) }

// History shows a local activity under its function's name, so each kind of record has one.

func tool(r recording) (effect.Record, error)     { return r.write() }
func skill(r recording) (effect.Record, error)    { return r.write() }
func delegate(r recording) (effect.Record, error) { return r.write() }
func emit(r recording) (effect.Record, error)     { return r.write() }
func warning(r recording) (effect.Record, error)  { return r.write() }

var recorders = map[string]func(recording) (effect.Record, error){
	"tool": tool, "skill": skill, "delegate": delegate, "emit": emit, "warning": warning,
}

func (r recording) write() (effect.Record, error) {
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
		recorder, ok := recorders[record.Kind]
		if !ok {
			recorder = warning
		}
		ctx := workflow.WithLocalActivityOptions(d.ctx, workflow.LocalActivityOptions{
			StartToCloseTimeout: time.Minute, RetryPolicy: retries(1), Summary: summary(describe(record)),
		})
		argument := recording{record, workflow.GetInfo(ctx).WorkflowExecution.ID, d.hooks.Record}
		if err := workflow.ExecuteLocalActivity(ctx, recorder, argument).Get(ctx, nil); err != nil {
			workflow.GetLogger(ctx).Warn("a record was not written", "step", record.Step, "error", err)
		}
	}
}

func describe(r effect.Record) string {
	words := []string{r.Kind}
	if r.Name == "" {
		words = append(words, r.Text[:min(len(r.Text), 100)])
	} else if r.Name != r.Kind {
		words = append(words, r.Name)
	}
	words = append(words, r.Outcome)
	if r.At != "" {
		words = append(words, "·", r.At)
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(strings.Join(words, " "), "")), " ")
}
