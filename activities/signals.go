package activities

import (
	"context"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/effect"
)

// signalTime reads from history when a signal came, in Unix milliseconds. A workflow knows only when it read it.
func (a *activities) signalTime(ctx context.Context, wanted effect.SignalRef) (int64, error) {
	defer a.pulseOf(ctx).keepAlive(ctx)()
	execution := activity.GetInfo(ctx).WorkflowExecution
	events := activity.GetClient(ctx).GetWorkflowHistory(ctx, execution.ID, execution.RunID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for seen := 0; events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return 0, err
		}
		if event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName() == wanted.Name {
			seen++
		}
		if seen == wanted.Ordinal {
			return event.GetEventTime().AsTime().UnixMilli(), nil
		}
	}
	return 0, fmt.Errorf("history has no signal %s number %d", wanted.Name, wanted.Ordinal)
}
