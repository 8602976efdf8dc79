package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// Asking gives a run whose Approvals are the requests that can still be answered. It needs no worker.
// Their summaries are whole, unless the run is Stale.
func (s *Service) Asking(ctx context.Context, id string) (*Run, error) {
	run, err := s.Describe(ctx, id)
	if err != nil || len(run.Approvals) == 0 {
		return run, err
	}
	// Read before the replay, so that an answer which a worker takes in between shows in one or the other.
	log, err := s.readAnswers(ctx, id, run.execution)
	if err != nil {
		return nil, err
	}
	replayed := *run
	if !log.begun && log.previous != "" {
		replayed.execution = log.previous
	}
	if err := s.addProgress(ctx, &replayed); err != nil {
		run.Stale = err.Error()
	}
	run.Approvals = log.unanswered(replayed.Approvals)
	return run, nil
}

// Confirm takes the requests that a run's worker shows, and gives those that can still be answered.
// It reports false while the server has others: the worker is replaying, or its task is not yet saved.
func (s *Service) Confirm(ctx context.Context, id string, shown []effect.Approval) ([]effect.Approval, bool) {
	run, err := s.Describe(ctx, id)
	if err != nil || !SameRequests(run.Approvals, shown[:min(len(shown), contract.MemoApprovalsShown)]) {
		return nil, false
	}
	log, err := s.readAnswers(ctx, id, run.execution)
	if err != nil {
		return nil, false
	}
	return log.unanswered(shown), true
}

// SameRequests compares two lists of one run's requests.
func SameRequests(a, b []effect.Approval) bool {
	return slices.EqualFunc(a, b, func(x, y effect.Approval) bool { return x.ID == y.ID })
}

// AllAsking gives, as Asking does, each run that has a request to answer.
func (s *Service) AllAsking(ctx context.Context) ([]*Run, error) {
	ids, err := s.maybeAsking(ctx)
	if err != nil {
		return nil, err
	}
	var asking []*Run
	for _, id := range ids {
		switch run, err := s.Asking(ctx, id); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case len(run.Approvals) > 0:
			asking = append(asking, run)
		}
	}
	slices.SortStableFunc(asking, func(a, b *Run) int { return a.Started.Compare(b.Started) })
	return asking, nil
}

// maybeAsking lists the runs worth a look. The server's list lags behind, so this
// folder's runs and the newest others are included whatever it says of them.
func (s *Service) maybeAsking(ctx context.Context) ([]string, error) {
	const newest = 100
	claims, err := s.Claims.list()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, claim := range claims {
		ids = append(ids, claim.id)
	}
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'", PageSize: 200}
	for {
		page, err := s.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing runs: %w", err)
		}
		for _, info := range page.GetExecutions() {
			if len(ids) < len(claims)+newest || len(listedMemo[[]effect.Approval](info, contract.MemoApprovals)) > 0 {
				ids = append(ids, info.GetExecution().GetWorkflowId())
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			slices.Sort(ids)
			return slices.Compact(ids), nil
		}
	}
}

// Answer answers one of the requests that Asking gave, and gives the answer that counts.
// If that is an earlier one, it reports false.
func (s *Service) Answer(ctx context.Context, run *Run, answer effect.Answer) (effect.Answer, bool, error) {
	request := slices.IndexFunc(run.Approvals, func(a effect.Approval) bool { return a.ID == answer.ID })
	open := request >= 0
	if open {
		err := s.Client.SignalWorkflow(ctx, run.ID, "", contract.ApprovalSignal, answer)
		open = err == nil
		if !open && !isNotFound(err) { // not found: the run has just ended
			return answer, false, fmt.Errorf("answering run %s: %w", run.ID, err)
		}
	}
	// The server keeps a signal out of history while a workflow task is under way, as one is whose worker was killed.
	sentInTime := open && time.Now().UnixMilli() < run.Approvals[request].Until
	first, asked, err := s.firstAnswer(ctx, run.ID, answer.ID)
	switch {
	case first != nil:
		return *first, open && *first == answer, nil
	case err != nil && !open:
		return answer, false, err
	case asked && !sentInTime:
		return answer, false, fmt.Errorf("request %s of run %s can no longer be answered: it timed out or was canceled", answer.ID, run.ID)
	case open:
		return answer, true, nil
	}
	return answer, false, fmt.Errorf("run %s has %w %q", run.ID, ErrNoRequest, answer.ID)
}

// ErrNoRequest means that a run waits for no request of that ID, and none is on recent record.
var ErrNoRequest = errors.New("no open request")

// rolloversSearched keeps a mistyped request's ID from reading the whole of a very long run.
const rolloversSearched = 50

// firstAnswer searches history for a request, and for the answer that it took.
func (s *Service) firstAnswer(ctx context.Context, id, request string) (first *effect.Answer, asked bool, err error) {
	execution := ""
	for range rolloversSearched {
		log, err := s.readAnswers(ctx, id, execution)
		if isNotFound(err) { // it has expired
			break
		}
		if err != nil {
			return nil, false, err
		}
		first, asked = log.first[request]
		if asked || log.previous == "" {
			break
		}
		execution = log.previous
	}
	return first, asked, nil
}

// answerLog is what one execution's history says of approvals, without a replay.
type answerLog struct {
	previous string                    // the execution that it continues
	begun    bool                      // a worker has completed a task of it
	first    map[string]*effect.Answer // for each request that the memo has shown; nil if none came in time
	unseen   map[string]bool           // the requests named by answers that no worker has read
}

func (s *Service) readAnswers(ctx context.Context, id, execution string) (*answerLog, error) {
	log := &answerLog{first: map[string]*effect.Answer{}, unseen: map[string]bool{}}
	deadlines, signaled := map[string]int64{}, map[string]int64{}
	var readUpTo int64
	for events := s.Client.GetWorkflowHistory(ctx, id, execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, fmt.Errorf("reading the history of run %s: %w", id, err)
		}
		memo := event.GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo()
		if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
			log.previous, memo = started.GetContinuedExecutionRunId(), started.GetMemo()
		}
		if completed := event.GetWorkflowTaskCompletedEventAttributes(); completed != nil {
			log.begun, readUpTo = true, completed.GetStartedEventId()
		}
		for _, request := range requestsIn(memo) {
			if _, known := deadlines[request.ID]; !known {
				deadlines[request.ID], log.first[request.ID] = request.Until, nil
			}
		}
		if answer := answerIn(event); answer != nil {
			signaled[answer.ID] = event.GetEventId()
			if log.first[answer.ID] == nil && event.GetEventTime().AsTime().UnixMilli() < deadlines[answer.ID] {
				log.first[answer.ID] = answer
			}
		}
	}
	for request, event := range signaled {
		log.unseen[request] = event > readUpTo
	}
	return log, nil
}

func (l *answerLog) unanswered(requests []effect.Approval) []effect.Approval {
	now := time.Now().UnixMilli()
	return slices.DeleteFunc(slices.Clone(requests), func(a effect.Approval) bool { return l.unseen[a.ID] || a.Until <= now })
}

func requestsIn(memo *commonpb.Memo) (requests []effect.Approval) {
	_ = converter.GetDefaultDataConverter().FromPayload(memo.GetFields()[contract.MemoApprovals], &requests) // most events have none
	return requests
}

// answerIn gives nil unless the event is a signal that the workflow would take for an answer.
func answerIn(event *historypb.HistoryEvent) *effect.Answer {
	signal := event.GetWorkflowExecutionSignaledEventAttributes()
	var given struct {
		ID, By  string
		Approve *bool
	}
	if signal.GetSignalName() != contract.ApprovalSignal ||
		converter.GetDefaultDataConverter().FromPayloads(signal.GetInput(), &given) != nil || given.Approve == nil {
		return nil
	}
	return &effect.Answer{ID: given.ID, Approve: *given.Approve, By: given.By}
}
