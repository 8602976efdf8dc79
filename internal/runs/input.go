package runs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

const shortInputBytes = 200

func shortInput(text string) string { return value.Clip(text, shortInputBytes) }

// inputText gives a string as its text, other JSON on one line, and nothing for null or for what is not JSON.
func inputText(input json.RawMessage) string {
	var compact bytes.Buffer
	if err := json.Compact(&compact, input); err != nil || compact.String() == "null" {
		return ""
	}
	return contract.ResultText(compact.Bytes())
}

// AddInputs fills in the input and the session of the runs whose memo lacks them.
// They are only for show, so a run whose history cannot be read goes without.
func (s *Service) AddInputs(ctx context.Context, all []Summary) {
	for batch := range slices.Chunk(all, lookupsAtOnce) {
		var lookups sync.WaitGroup
		for i := range batch {
			if run := &batch[i]; run.Input == "" {
				lookups.Go(func() {
					s.AddWholeInput(ctx, run)
					run.Input = shortInput(run.Input)
				})
			}
		}
		lookups.Wait()
	}
}

// AddWholeInput is AddInputs for one run, and does not cut its input short while history has it.
func (s *Service) AddWholeInput(ctx context.Context, run *Summary) {
	began, err := s.beginningOf(ctx, run.ID)
	if err != nil {
		return
	}
	run.Session = cmp.Or(run.Session, began.session)
	if began.first == nil {
		return
	}
	if err := began.first.Resolve(ctx, func() (converter.ExternalStorage, error) { return s.Storage, nil }); err != nil {
		return
	}
	run.Input = cmp.Or(inputText(inputAt(began.first, history.Input)), run.Input)
}

// beginning is how a run was started.
type beginning struct {
	session  string             // none means a private one
	firstRun string             // as FirstRun
	first    *history.Execution // only its first event; nil if it has expired
}

// beginningOf goes back from a run's newest execution, over its rollovers and retries.
func (s *Service) beginningOf(ctx context.Context, id string) (beginning, error) {
	var began beginning
	// Whoever starts a retry can name any execution, so the way back may be a circle.
	visited := map[string]bool{}
	for runID := ""; !visited[runID]; {
		visited[runID] = true
		execution, err := s.loadStart(ctx, id, runID)
		if execution == nil {
			return began, err
		}
		var options contract.Options
		_ = json.Unmarshal(inputAt(execution, history.Options), &options) // Another client may have sent none, or anything.
		started := execution.Started()
		began.firstRun = started.GetFirstExecutionRunId()
		if options.Retry == nil || execution.Resumed() {
			began.session = cmp.Or(began.session, options.Session)
		}
		switch {
		case execution.Resumed() && started.GetContinuedExecutionRunId() != "":
			runID = began.firstRun
		case options.Retry == nil:
			began.first = execution
			return began, nil
		case options.Retry.From != "":
			runID = options.Retry.From
		default:
			if runID, err = s.endedBefore(ctx, id, execution.Events[0].GetEventTime().AsTime()); err != nil {
				return began, err
			}
		}
	}
	return began, nil
}

// loadStart reads an execution's first event alone. It gives nil if the server has no such execution.
func (s *Service) loadStart(ctx context.Context, id, runID string) (*history.Execution, error) {
	page, err := s.Client.WorkflowService().GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace:       s.Namespace,
		Execution:       &commonpb.WorkflowExecution{WorkflowId: id, RunId: runID},
		MaximumPageSize: 1,
	})
	if err != nil && !isNotFound(err) && !isRefused(err) { // The server refuses a malformed run ID.
		return nil, fmt.Errorf("reading the history of run %s: %w", id, err)
	}
	events := page.GetHistory().GetEvents()
	if len(events) == 0 {
		return nil, nil
	}
	return &history.Execution{Workflow: id, RunID: runID, Events: events[:1]}, nil
}

func inputAt(execution *history.Execution, position int) json.RawMessage {
	if inputs := execution.Inputs(); position < len(inputs) {
		return inputs[position].GetData()
	}
	return nil
}

// endedBefore gives the run ID of a workflow's last execution to end before a moment, if the server lists one.
func (s *Service) endedBefore(ctx context.Context, id string, moment time.Time) (runID string, err error) {
	query := everyRun
	if plainName.MatchString(id) {
		query += fmt.Sprintf(" AND WorkflowId = '%s'", id)
	}
	var latest time.Time
	for page, err := range s.pages(ctx, query) {
		if err != nil {
			return "", err
		}
		for _, info := range page {
			ended := info.GetCloseTime() != nil && !info.GetCloseTime().AsTime().After(moment)
			if started := info.GetStartTime().AsTime(); info.GetExecution().GetWorkflowId() == id && ended && started.After(latest) {
				runID, latest = info.GetExecution().GetRunId(), started
			}
		}
	}
	return runID, nil
}
