package workflows_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
)

// TestSavedRunsHoldWhatRelease2Brought looks in each history for the activities, signals and texts that it was recorded for.
func TestSavedRunsHoldWhatRelease2Brought(t *testing.T) {
	for name, want := range map[string]struct{ steps, texts []string }{
		"talked":    {steps: []string{"event", "answer", "approval", "steer", "Update", "stop", "session.commit"}, texts: []string{"once is enough", "Say sorry."}},
		"workspace": {steps: []string{"now", "uuid", "workspace.open", "write_file", "load_file", "gen", "orchard.release"}, texts: []string{"image/png", "cheap"}},
		"retried":   {steps: []string{"orchard.plan", "gen", "session.commit"}},
		"upgraded":  {steps: []string{"gen", "upgrade", "orchard.plan", "approval", "gen"}},
		"budgeted":  {steps: []string{"gen", "gen"}, texts: []string{"tenant_budget"}},
		"queued":    {steps: []string{"session.begin", "orchard.wake", "session.begin", "session.commit"}},
		"waking":    {steps: []string{"session.begin", "approval", "session.commit"}},
		"reset":     {steps: []string{"gen", "approval", "gen", "gen"}, texts: []string{"notice"}},
		"lacking":   {steps: []string{"failure", "gen"}},
	} {
		eachRecording(t, name, func(t *testing.T, name string) {
			steps, text := outlineOf(t, name)
			rest := steps
			for _, step := range want.steps {
				at := slices.Index(rest, step)
				if at < 0 {
					t.Fatalf("the run has %q, want %q among them in that order", steps, want.steps)
				}
				rest = rest[at+1:]
			}
			for _, part := range want.texts {
				if !strings.Contains(text, part) {
					t.Errorf("the history lacks %q", part)
				}
			}
		})
	}
}

// outlineOf names a run's activities, their failures, its signals and its Updates in order, and gives its whole text.
func outlineOf(t *testing.T, name string) (steps []string, text string) {
	var all strings.Builder
	for _, e := range savedExecutions(t, name) {
		for _, event := range e.Events {
			all.WriteString(prototext.Format(event))
			switch {
			case event.GetActivityTaskScheduledEventAttributes() != nil:
				steps = append(steps, event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName())
			case event.GetActivityTaskFailedEventAttributes() != nil:
				steps = append(steps, "failure")
			case event.GetWorkflowExecutionSignaledEventAttributes() != nil:
				steps = append(steps, event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
			case event.GetWorkflowExecutionUpdateAcceptedEventAttributes() != nil:
				steps = append(steps, "Update")
			}
		}
	}
	return steps, all.String()
}
