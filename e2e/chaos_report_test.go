//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	historypb "go.temporal.io/api/history/v1"

	"github.com/orchard/orchard/internal/testkit/nemesis"
)

// judge checks a storm's log. A failure may not come again, so it shows all that is known of the runs at fault.
func (s *storm) judge(log nemesis.Log) {
	tally := tallyOf(log)
	s.t.Logf("%d faults and a worker without its %s, in %s: %v", len(s.plan.Faults), s.plan.Lack, s.world.now().Round(time.Second), tally)
	if tally["completed"] == 0 || tally["payments"] == 0 || tally["model calls"] == 0 {
		s.t.Error("too little happened for the checks to mean anything")
	}
	violations := nemesis.Check(log)
	for _, violation := range violations {
		s.t.Errorf("seed %d, run %s: %s", s.seed, violation.Run, violation.Text)
	}
	for _, run := range log.Runs {
		if slices.ContainsFunc(violations, func(v nemesis.Violation) bool { return v.Run == run.ID }) {
			s.t.Log(storyOf(run))
			s.t.Log(s.activitiesOf(run.ID))
		}
	}
	if s.t.Failed() {
		s.t.Logf("faults:\n%s", s.world.diary.String())
	}
}

// tallyOf counts what a storm has met.
func tallyOf(log nemesis.Log) map[string]int {
	tally := map[string]int{"runs": len(log.Runs)}
	for _, run := range log.Runs {
		tally["resets"] += len(run.Lives) - 1
		tally["payments"] += len(run.CallsOf(nemesis.Pay))
		tally["model calls"] += len(run.CallsOf(nemesis.Budgeted)) + len(run.CallsOf(nemesis.Unbudgeted))
		for _, life := range run.Lives {
			tally["answers"] += len(life.Answers)
			tally[cmp.Or(life.End.Kind, string(life.End.Status), "cut short")]++
		}
	}
	return tally
}

func storyOf(run *nemesis.Run) string {
	lines := []string{"the log of " + run.ID}
	for _, life := range run.Lives {
		lines = append(lines, fmt.Sprintf("life %+v", life))
	}
	for _, call := range run.Calls {
		lines = append(lines, fmt.Sprintf("call %+v", call))
	}
	return strings.Join(lines, "\n")
}

// activitiesOf gives a line for each activity of a run's last life, with the process that drew it.
func (s *storm) activitiesOf(id string) string {
	lines := []string{"the activities of " + id}
	for _, execution := range exportChain(s.t, s.server, id) {
		for _, event := range execution.GetEvents() {
			if text := activityText(event, execution.GetEvents()); text != "" {
				lines = append(lines, fmt.Sprintf("%s: %s", s.world.clock(event.GetEventTime().AsTime()), text))
			}
		}
	}
	return strings.Join(lines, "\n")
}

func activityText(event *historypb.HistoryEvent, history []*historypb.HistoryEvent) string {
	if started := event.GetActivityTaskStartedEventAttributes(); started != nil {
		scheduled := history[started.GetScheduledEventId()-1].GetActivityTaskScheduledEventAttributes()
		process, _, _ := strings.Cut(started.GetIdentity(), "@")
		return fmt.Sprintf("%s %s, attempt %d, by %s", scheduled.GetActivityType().GetName(), scheduled.GetActivityId(), started.GetAttempt(), process)
	}
	if event.GetWorkflowTaskTimedOutEventAttributes() != nil {
		return "a workflow task timed out"
	}
	failure := cmp.Or(event.GetActivityTaskFailedEventAttributes().GetFailure(), event.GetActivityTaskTimedOutEventAttributes().GetFailure())
	return failure.GetMessage()
}
