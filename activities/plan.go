package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
)

func (a *activities) plan(ctx context.Context, req contract.PlanRequest) (contract.Plan, error) {
	if a.Plan == nil {
		return contract.Plan{Refusal: "this worker cannot read a run's history"}, nil
	}
	defer a.pulseOf(ctx).keepAlive(ctx)()
	execution := activity.GetInfo(ctx).WorkflowExecution
	var locked *job
	plan, err := a.Plan(ctx, req, contract.Mover{
		Workflow: execution.ID, Execution: execution.RunID,
		Pin: func(program string) (effect.Pinned, error) {
			return a.pinNow(ctx, effect.PinRequest{Agent: req.Agent, Program: program, Machine: rules.Newest})
		},
		Lock: func(firstRun, session string, memories []string) (string, error) {
			locked = a.sessionJob(store.Owner{Workflow: execution.ID, FirstRun: firstRun}, session, memories)
			_, err := locked.lock(ctx)
			if held, ok := errors.AsType[*store.HeldError](err); ok {
				return held.By.Workflow, nil
			}
			return "", err
		},
	})
	// An open run gives up whatever it holds when it ends.
	if plan.Refusal != "" && locked != nil && !req.Open {
		locked.abandon(ctx)
	}
	return plan, err
}

// sessionJob takes and gives up a session as a run's step 0, which comes before all of the machine's.
func (a *activities) sessionJob(run store.Owner, session string, memories []string) *job {
	j := &job{activities: a, workflowID: run.Workflow, redactor: new(secret.Env).Redactor(nil)}
	j.Run = effect.Run{Session: session, Key: run.FirstRun + "-0"}
	j.Begin, j.Commit = &effect.Begin{Memories: memories}, &effect.Commit{Locked: memories}
	return j
}
