// Package history loads the executions that make up a run, and replays them.
package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/text"
)

// Execution is a run's history from its start or a rollover. After a reset it begins with the events that were kept.
type Execution struct {
	Workflow, RunID string
	Events          []*historypb.HistoryEvent // never empty; the first is the start
}

// The positions of an execution's inputs. Only one that follows a rollover has the last two.
const (
	Input = iota
	Options
	Pinned
	Carried
)

// Started describes how the execution began.
func (e *Execution) Started() *historypb.WorkflowExecutionStartedEventAttributes {
	return e.Events[0].GetWorkflowExecutionStartedEventAttributes()
}

// Inputs gives the execution's arguments.
func (e *Execution) Inputs() []*commonpb.Payload { return e.Started().GetInput().GetPayloads() }

// Resumed reports whether the execution began from a snapshot.
func (e *Execution) Resumed() bool { return len(e.Inputs()) > Carried }

// Last gives the newest event.
func (e *Execution) Last() *historypb.HistoryEvent { return e.Events[len(e.Events)-1] }

// Chain gives a run's executions, oldest first. It ends at its first error.
type Chain = iter.Seq2[*Execution, error]

// ErrNotFound means that the server has no such execution, or has it no longer.
var ErrNotFound = errors.New("the server has no such history")

// Source is a server, and the storage that has its histories' large payloads.
type Source struct {
	Client  client.Client
	Storage converter.ExternalStorage
}

// Load reads one execution, and resolves its large payloads.
func (s Source) Load(ctx context.Context, workflow, runID string) (*Execution, error) {
	e, err := load(ctx, s.Client, workflow, runID, false)
	if err != nil {
		return nil, err
	}
	return e, e.Resolve(ctx, func() (converter.ExternalStorage, error) { return s.Storage, nil })
}

// LoadClaims reads one execution, and leaves its large payloads as claims: see Decode.
func (s Source) LoadClaims(ctx context.Context, workflow, runID string) (*Execution, error) {
	return load(ctx, s.Client, workflow, runID, false)
}

func load(ctx context.Context, c client.Client, workflow, runID string, startOnly bool) (*Execution, error) {
	e := &Execution{Workflow: workflow, RunID: runID}
	for events := c.GetWorkflowHistory(ctx, workflow, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, explain(workflow, err)
		}
		e.Events = append(e.Events, event)
		if startOnly {
			break
		}
	}
	if len(e.Events) == 0 {
		return nil, ErrNotFound
	}
	return e, nil
}

func explain(workflow string, err error) error {
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
		return ErrNotFound
	}
	return fmt.Errorf("reading the history of run %s: %w", workflow, err)
}

// Follow gives the executions that led to a run's current one, as far back as the server has them,
// and holds one in memory at a time. Those that a reset abandoned are not among them.
func (s Source) Follow(ctx context.Context, workflow string) Chain {
	return s.FollowTo(ctx, workflow, "")
}

// FollowTo is Follow, up to the execution with a run ID.
func (s Source) FollowTo(ctx context.Context, workflow, last string) Chain {
	return func(yield func(*Execution, error) bool) {
		runIDs, err := lineage(ctx, s.Client, workflow, last)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, runID := range slices.Backward(runIDs) {
			if e, err := s.Load(ctx, workflow, runID); !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// lineage gives run IDs, newest first.
func lineage(ctx context.Context, c client.Client, workflow, last string) (runIDs []string, err error) {
	described, err := c.DescribeWorkflowExecution(ctx, workflow, last)
	if err != nil {
		return nil, explain(workflow, err)
	}
	for runID := described.GetWorkflowExecutionInfo().GetExecution().GetRunId(); runID != ""; {
		e, err := load(ctx, c, workflow, runID, true)
		if errors.Is(err, ErrNotFound) && runIDs != nil {
			break // it has expired
		}
		if err != nil {
			return nil, err
		}
		runIDs = append(runIDs, runID)
		if runID, err = e.previous(ctx, c); err != nil {
			return nil, err
		}
		if slices.Contains(runIDs, runID) { // Whoever starts a retry may name any execution.
			break
		}
	}
	return runIDs, nil
}

// Parse reads what `temporal workflow show -o json` prints. Its large payloads are still claims: see Resolve.
func Parse(data []byte) (*Execution, error) {
	parsed, err := client.HistoryFromJSON(bytes.NewReader(text.TrimBOM(data)), client.HistoryJSONOptions{})
	if err != nil {
		return nil, fmt.Errorf("it is not a Temporal history in JSON: %w", err)
	}
	e := &Execution{Events: parsed.GetEvents()}
	if len(e.Events) == 0 || e.Started() == nil {
		return nil, errors.New("it is not a Temporal history: its first event must be the workflow's start")
	}
	e.Workflow, e.RunID = e.Started().GetWorkflowId(), e.Started().GetOriginalExecutionRunId()
	for _, event := range e.Events {
		e.RunID = cmp.Or(event.GetWorkflowTaskFailedEventAttributes().GetNewRunId(), e.RunID) // a reset
	}
	return e, nil
}

// ChainOf puts executions in the order in which they began.
func ChainOf(executions ...*Execution) Chain {
	return func(yield func(*Execution, error) bool) {
		byStart := func(a, b *Execution) int {
			return a.Events[0].GetEventTime().AsTime().Compare(b.Events[0].GetEventTime().AsTime())
		}
		for _, e := range slices.SortedStableFunc(slices.Values(executions), byStart) {
			if !yield(e, nil) {
				return
			}
		}
	}
}
