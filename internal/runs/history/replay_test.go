package history

import (
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
)

func TestDecidedEndsAfterTheLastCommands(t *testing.T) {
	steps := []struct {
		event enumspb.EventType
		kept  int // of the history that ends here
	}{
		{enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED, 0},
		{enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED, 0},
		{enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED, 0},
		{enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED, 4},
		{enumspb.EVENT_TYPE_MARKER_RECORDED, 5},
		{enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED, 6},
		{enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED, 6},
		{enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED, 6},
		{enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED, 6},
		{enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED, 6},
		{enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED, 6},
		{enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, 6},
	}
	var history []*historypb.HistoryEvent
	for _, step := range steps {
		history = append(history, &historypb.HistoryEvent{EventType: step.event})
		if got := len(decided(history)); got != step.kept {
			t.Errorf("after %s, %d events are kept, want %d", step.event, got, step.kept)
		}
	}
}
