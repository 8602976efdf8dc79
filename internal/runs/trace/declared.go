package trace

import (
	"cmp"
	"context"
	"strings"

	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

// A declared tool or skill runs in the machine, and its record is cut short. Only a replay gives the rest.

// findDeclared follows a step forward from the execution in which it began. It gives nil if none knows of it.
func (r *Reader) findDeclared(ctx context.Context, visits []*visit, step int) (*Call, error) {
	var record effect.Record
	ended, runEnded := false, false
	for i, v := range visits {
		if ended && !v.moved {
			continue
		}
		e, err := r.load(ctx, v)
		if err != nil {
			return nil, err
		}
		written, found := stepsOf(e).records[step]
		if found && !isDeclared(written) {
			return nil, r.notCall(step, written.Kind)
		}
		// A tool has no record until it ends, so without one it may be under way.
		if isCut(written.Args) || isCut(written.Text) || !found && (i == 0 || v.moved) {
			if err := r.replay(ctx, e, step); err != nil {
				return nil, err
			}
		}
		record = cmp.Or(written, record, r.uncut[step])
		ended, runEnded = found && written.Outcome != "started", e.EndsRun()
	}
	if record.Kind == "" {
		return nil, nil
	}
	if record.Outcome == "started" && runEnded {
		record.Outcome = "canceled"
	}
	return r.declared(record)
}

// replay notes an execution's calls whole. It fails if the step turns out to be a wait.
func (r *Reader) replay(ctx context.Context, e *history.Execution, step int) error {
	if err := e.Resolve(ctx, func() (converter.ExternalStorage, error) { return r.source.Storage, nil }); err != nil {
		return err
	}
	var wait error
	err := e.Replay(contract.Hooks{Uncut: r.noteUncut, Issued: func(issue contract.Issue) {
		for _, asked := range issue.Effects {
			if asked.Step == step && asked.IsWait() {
				wait = r.notCall(step, asked.Name)
			}
		}
	}})
	return cmp.Or(err, wait)
}

func (r *Reader) noteUncut(record effect.Record) {
	if begun, ok := r.uncut[record.Step]; ok && record.Outcome != "started" {
		begun.Outcome, begun.Text = record.Outcome, record.Text
		record = begun
	}
	r.uncut[record.Step] = record
}

func isDeclared(r effect.Record) bool { return r.Kind == "tool" || r.Kind == "skill" }

func isCut(text string) bool {
	return len(text) > maxText-len("……") && strings.HasSuffix(text, "…")
}

// restore gives the whole of a record's text, if that is what was cut.
func restore(recorded, whole string) (_ string, stillCut bool) {
	if value.Clip(whole, maxText) == recorded {
		return whole, false
	}
	return recorded, isCut(recorded) && recorded != whole
}

func (r *Reader) declared(record effect.Record) (*Call, error) {
	if !isDeclared(record) {
		return nil, r.notCall(record.Step, record.Kind)
	}
	args, argsCut := restore(record.Args, r.uncut[record.Step].Args)
	text, textCut := restore(record.Text, r.uncut[record.Step].Text)
	call := &Call{Step: record.Step, Kind: record.Kind, Name: record.Name, At: record.At, Outcome: record.Outcome, Args: args, Cut: argsCut || textCut}
	switch record.Outcome {
	case "started":
		call.Outcome = "open"
	case "ok":
		call.Result = text
	default:
		call.Error = text
	}
	return call, nil
}
