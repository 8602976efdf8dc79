package runs

import (
	"cmp"
	"context"

	"github.com/orchard/orchard/internal/core/contract"
)

// Trees are hashes of a run's workspace. One is empty if the run had no workspace by then.
type Trees struct {
	First, Last string
	AtStep      string // once the step that was asked for, and all before it, had ended
	LastStep    int
}

// Trees replays all of a run.
func (s *Service) Trees(ctx context.Context, id string, step int) (t Trees, err error) {
	note := func(tree string) { t.First, t.Last = cmp.Or(t.First, tree), tree }
	hooks := contract.Hooks{
		Issued: func(issue contract.Issue) {
			note(issue.Tree)
			for _, e := range issue.Effects {
				if e.Step > t.LastStep && e.Step <= step { // what a rollover carries comes again, perhaps with a later tree
					t.AtStep = issue.Tree
				}
				t.LastStep = max(t.LastStep, e.Step)
			}
			for _, record := range issue.Records {
				t.LastStep = max(t.LastStep, record.Step)
			}
		},
		Resolved: func(_ int64, given contract.Given) {
			t.First = cmp.Or(t.First, given.Result.Tree)
			if given.Result.Tree != "" && given.Step <= step {
				t.AtStep = given.Result.Tree
			}
		},
		Paused: func(_ string, progress contract.Progress) { note(progress.Tree) },
	}
	for execution, err := range s.History().Follow(ctx, id) {
		if err == nil {
			err = execution.Replay(hooks)
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}
