package workflows

import (
	"cmp"
	"fmt"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/value"
)

// upgrades are the requests to move an open run to another program.
type upgrades struct {
	signals workflow.ReceiveChannel
	waiting []contract.Move
	made    int // in this execution
}

// retry takes on the run that last had this workflow ID.
func (d *driver) retry() error {
	var plan contract.Plan
	planning := workflow.WithActivityOptions(d.cancelable, pinOptions("plan the retry"))
	if err := take(d, workflow.ExecuteActivity(planning, contract.PlanActivity, contract.PlanRequest{Move: *d.options.Retry, Agent: d.agent()}), &plan); err != nil {
		return err
	}
	noted := memo{contract.MemoRetried: plan.From, contract.MemoUsage: plan.Usage}
	if plan.Refusal != "" {
		return cmp.Or(workflow.UpsertMemo(d.ctx, noted), failure(contract.Refused, "the run cannot be retried: "+plan.Refusal, contract.Trace{}))
	}
	noted[contract.MemoFirstRun] = plan.FirstRun
	if err := cmp.Or(workflow.UpsertMemo(d.ctx, noted), badInput(d.adopt(plan))); err != nil {
		return err
	}
	return d.index(agentKey.ValueSet(d.agent()), sessionKey.ValueSet(d.session()))
}

func (d *driver) agent() string {
	agent, _, _ := strings.Cut(workflow.GetInfo(d.ctx).WorkflowType.Name, ".")
	return agent
}

func (d *driver) takeUpgrades() {
	for raw := (converter.RawValue{}); d.upgrades.signals.ReceiveAsync(&raw); raw = (converter.RawValue{}) {
		var move contract.Move
		d.progressed = true
		if err := decode(raw, &move); err != nil {
			move = contract.Move{} // It is then declined, where its sender can see that.
		}
		d.absorb(raw.Payload().GetData())
		d.upgrades.waiting = append(d.upgrades.waiting, move)
	}
}

// wantsUpgrade holds the machine still until no call is in flight, which is the safe point.
func (d *driver) wantsUpgrade() bool { return len(d.upgrades.waiting) > 0 && len(d.stored) == 0 }

// upgrade makes the oldest move. The machine is given nothing meanwhile, so the plan cannot fall behind.
func (d *driver) upgrade() error {
	move := d.upgrades.waiting[0]
	d.upgrades.waiting = d.upgrades.waiting[1:]
	d.upgrades.made++
	var plan contract.Plan
	switch {
	case move.To == "":
		plan.Refusal = `the signal takes an object such as {"to": "latest"}`
	case d.canceled || d.machine.IsEnding() || d.machine.IsStopping():
		plan.Refusal = "it is ending"
	default:
		request := contract.PlanRequest{Move: move, Agent: d.agent(), Open: true}
		if err := errand(d, contract.PlanActivity, fmt.Sprint("plan.", d.upgrades.made), "plan the upgrade", request, &plan); err != nil {
			plan.Refusal = "no plan could be made: " + d.whyLost(err)
		}
	}
	if plan.Refusal == "" && d.adopt(plan) != nil {
		plan.Refusal = "the plan could not be read"
	}
	outcome := contract.MoveOutcome{ID: value.Clip(move.ID, 200), Moved: plan.Refusal == "", Program: d.pinned.Program, Reason: value.Clip(plan.Refusal, maxMemoText)}
	return workflow.UpsertMemo(d.ctx, memo{contract.MemoUpgrade: outcome})
}

// adopt goes on with a plan's machine. If that cannot be restored, nothing has changed.
func (d *driver) adopt(plan contract.Plan) error {
	moved, err := d.restore(plan.Pinned, plan.Machine)
	if err != nil {
		return err
	}
	d.machine = moved
	d.watchMachine()
	d.pinned, d.options, d.firstRun = plan.Pinned, plan.Options, plan.FirstRun
	d.queue, d.waits, d.affinity.held, d.affinity.searching = nil, nil, nil, false
	d.affinity.Keepers = plan.Keepers
	if plan.HostQueue != "" {
		d.affinity.Known, d.affinity.Queue = true, plan.HostQueue
	}
	d.unlist(func(int) bool { return true })
	d.progressed = true
	d.unusedChanged = d.machine.Totals().Unused.Count > 0
	d.showStanding(contract.Standing{Plan: &plan})
	d.accept(machine.Output{Effects: d.machine.Waiting(), Records: plan.Records, Receipts: plan.Receipts})
	return nil
}
