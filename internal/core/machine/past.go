package machine

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// Past is the record of a run, on which a machine is run again from its start so that the run can move to it.
type Past interface {
	// Claim gives the step under which the run has asked for the same effect, or 0. It may set the effect's moment and its request's ID.
	Claim(e *effect.Effect, task int) (step int)
	// ClaimRecord does the same for a record.
	ClaimRecord(r effect.Record) (step int)
	// Excuses reports whether the run made a call here that a cap now forbids. It is given nil for a call of a tool.
	Excuses(call *effect.Effect) bool
	// Spawned and Threw tell what depends on what, and which results were failures.
	Spawned(task, parent int)
	Threw(step int, message string)
}

// nextStep numbers something that is not on record.
func (m *Machine) nextStep() int {
	m.LastStep++
	return m.LastStep
}

func (m *Machine) stepOfEffect(e *effect.Effect, t *task) int {
	if e.Step == 0 && m.Past != nil {
		e.Step = m.Past.Claim(e, t.ID)
	}
	if e.Step != 0 {
		return e.Step
	}
	return m.nextStep()
}

func (m *Machine) stepOfRecord(r effect.Record) int {
	if m.Past != nil {
		if step := m.Past.ClaimRecord(r); step != 0 {
			return step
		}
	}
	return m.nextStep()
}

func (m *Machine) excused(call *effect.Effect) bool { return m.Past != nil && m.Past.Excuses(call) }

// Recount makes the money and the tokens those of the whole run, whichever of its results were kept.
// Model calls that are waiting were allowed by the old count, so they are asked for again.
func (m *Machine) Recount(total policy.Usage) {
	usage, whole := &m.Ledger.Usage, m.Ledger.Scopes[runScope]
	changed := usage.Spend != total.Spend || usage.Unconfirmed != total.Unconfirmed
	total.Steps, total.ToolCalls = usage.Steps+m.DiscardedSteps, max(total.ToolCalls, usage.ToolCalls)
	*usage = total
	whole.Spent, whole.Unconfirmed = total.Spend, total.Unconfirmed
	for _, step := range sortedKeys(m.Pending) {
		if changed && m.Pending[step].Reservation != nil {
			m.Resolve(step, effect.Result{Unsent: true})
		}
	}
}

// AskBefore takes back a never-again call that may have been made already. If a person agrees, it is made under the same step and key.
func (m *Machine) AskBefore(step int) {
	p := m.Pending[step]
	t := m.Tasks[p.Task]
	c := t.top().Native.routine.(*workerCall)
	c.Gate, c.Shown, c.Step = "repeat", fmt.Sprintf("%s %s again, though it may have taken effect", c.Name, c.Call.Args), step
	m.forget(p)
	t.Awaits = 0
	m.wake(t.ID)
	m.wakeOnSettlement()
}

// Locks names the memories that a run of the program locks and loads its state from.
func (p *Program) Locks(whenBusy contract.WhenBusy) (names []string) {
	if whenBusy != "" {
		names = []string{p.Agents[0].Memory.Name}
	}
	for _, s := range p.States {
		names = append(names, p.Agents[s.Agent].Memory.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
