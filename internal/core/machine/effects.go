package machine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxSummary    = 160
	maxRecordText = 500
	maxEmitText   = 16 << 10
)

// pending is an effect that has not been resolved.
type pending struct {
	Effect effect.Effect `json:"effect"`
	Task   int           `json:"task,omitempty"`
	Scope  int           `json:"scope,omitempty"`
	// Canceled marks an activity that nobody wants any more, but that may still cost or act.
	Canceled    bool                `json:"canceled,omitempty"`
	Reservation *policy.Reservation `json:"reservation,omitempty"`
	Raises      *policy.Breach      `json:"raises,omitempty"` // the cap that an approval would raise
	Deadline    bool                `json:"deadline,omitempty"`
	Deed        *deed               `json:"deed,omitempty"`
}

// issue hands out an effect of t's without waiting for it. An empty Summary becomes its Name.
func (m *Machine) issue(t *task, e effect.Effect) *pending {
	m.Effects++
	m.fuel -= effectFuel
	e.Parent = t.Ambient.Call
	e.At, e.Agent = m.here(t)
	if e.Summary == "" {
		e.Summary = e.Name
	}
	e.Summary = strings.Join(strings.Fields(value.Clip(e.Summary, maxSummary)), " ")
	if e.At != "" {
		e.Summary += " · " + value.Clip(e.At, maxSummary)
	}
	e.Step = m.stepOfEffect(&e, t)
	if e.Approval != nil {
		e.Approval.ID = cmp.Or(e.Approval.ID, "a"+strconv.Itoa(e.Step)+m.RequestSuffix)
		m.decided(e.At, "approval", "asked", "%s (%s): %s", e.Approval.ID, e.Approval.Kind, e.Approval.Summary)
	}
	p := &pending{Effect: e, Task: t.ID, Scope: t.Ambient.Scope}
	m.Ledger.Hold(p.Scope)
	m.Pending[e.Step] = p
	m.Workspace.count(e, 1)
	if m.countsInBacklog(p) {
		m.Backlog++
	}
	m.output.Effects = append(m.output.Effects, e)
	return p
}

// ask issues an effect and parks t until its result is in t.Result.
func (m *Machine) ask(t *task, e effect.Effect) *pending {
	p := m.issue(t, e)
	t.Parked, t.Awaits = true, p.Effect.Step
	return p
}

// maxWait, a hundred years, keeps a moment within what a timer can hold.
const maxWait = 100 * 365 * 24 * 3600 * 1000

func (m *Machine) after(millis int64) int64 { return m.Now + min(max(millis, 0), maxWait) }

func (m *Machine) sleep(t *task, summary string, millis int64) {
	m.ask(t, effect.Effect{Name: "sleep", Summary: summary, Timer: &effect.Timer{Until: m.after(millis)}})
}

func (m *Machine) cancelEffect(step int) {
	p := m.Pending[step]
	if p == nil || p.Canceled {
		return
	}
	m.output.Cancels = append(m.output.Cancels, step)
	p.Canceled, p.Task = true, 0
	if p.Effect.IsWait() {
		m.forget(p)
	}
}

func (m *Machine) countsInBacklog(p *pending) bool {
	return !p.Effect.IsWait() && m.Version.Has(rules.SmallSnapshots)
}

func (m *Machine) forget(p *pending) {
	if m.countsInBacklog(p) {
		m.Backlog--
	}
	delete(m.Pending, p.Effect.Step)
	m.Workspace.count(p.Effect, -1)
	m.Ledger.Release(p.Scope)
}

// Waiting lists the unresolved effects in order. After Restore they must all be started again.
func (m *Machine) Waiting() []effect.Effect {
	var effects []effect.Effect
	for _, step := range sortedKeys(m.Pending) {
		effects = append(effects, m.Pending[step].Effect)
	}
	return effects
}

// Resolve answers an effect. A step that is not waiting is ignored.
func (m *Machine) Resolve(step int, result effect.Result) {
	defer m.recoverFault()
	p := m.Pending[step]
	if p == nil {
		return
	}
	m.Allocated += len(result.Value)
	if len(result.Value) > 0 && m.Version.Has(rules.BoundedIntake) {
		m.Idle = 0 // Reading many large results is no runaway.
	}
	m.AsksBeforeRepeats = m.AsksBeforeRepeats || result.Reset
	m.recordWarnings(p.Effect, result.Warnings)
	if p.Effect.Approval != nil {
		m.closeRequest(p.Effect, result.Answer)
	}
	if p.Effect.Receive != nil && result.Value == nil {
		m.closeReceive(p.Effect, "timeout", &keptLetter{})
	}
	if result.Tree != "" && !p.Canceled { // What a cancelled call did to the files is rolled back.
		m.setTree(result.Tree)
	}
	if p.Deed != nil && !result.Unsent {
		m.Deeds.add(*p.Deed, result)
	}
	if p.Reservation != nil {
		m.settle(p, result)
	}
	m.chargeEmbeddings(p, result)
	if call := p.Effect.Tool; call != nil && call.NeverAgain && !result.Unsent && (result.Lost != "" || p.Canceled) {
		m.UnknownOutcomes[effectKey(call)] = true
	}
	if p.Raises != nil {
		m.decideCap(p.Raises, result.Answer)
	}
	m.forget(p)
	if p.Reservation != nil || p.Raises != nil || p.Canceled || m.countsInBacklog(p) {
		m.wakeOnSettlement()
	}
	switch t := m.Tasks[p.Task]; {
	case t == nil:
	case p.Deadline:
		t.top().Native.routine.(*procedureCall).expire(m, t)
	case t.Awaits == step:
		t.Awaits, t.Result, t.answeredStep = 0, &result, step
		m.wake(t.ID)
	}
}

// record notes an event for people, and gives it a step if it has none.
func (m *Machine) record(t *task, r effect.Record) int {
	if r.Step == 0 {
		r.Step, r.Parent = m.stepOfRecord(r), t.Ambient.Call
		r.At, _ = m.here(t)
	}
	m.output.Records = append(m.output.Records, r)
	m.fuel -= recordFuel
	return r.Step
}

func (m *Machine) warn(t *task, message string) {
	m.record(t, effect.Record{Kind: "warning", Text: value.Clip(message, maxEmitText)})
}

// span is a call that runs in the machine and is recorded when it ends. It has
// a scope of its own, which counts its cost.
type span struct {
	Record effect.Record `json:"record"`
	Since  int64         `json:"since"`
	Scope  int           `json:"scope"`
}

// open starts a span, and records that too if announce is set.
func (m *Machine) open(t *task, r effect.Record, scope policy.Scope, announce bool) *span {
	args := r.Args
	r.Parent, r.Args = t.Ambient.Call, value.Clip(args, maxRecordText)
	r.Step = m.stepOfRecord(r)
	if at, _ := m.here(t); at != "" {
		r.At = at
	}
	m.showUncut(effect.Record{Step: r.Step, Kind: r.Kind, Name: r.Name, At: r.At, Args: args, Outcome: "started"})
	if announce {
		r.Outcome = "started"
		m.record(t, r)
	}
	t.Ambient.Call = r.Step
	return &span{Record: r, Since: m.Now, Scope: m.enterScope(t, scope)}
}

func (m *Machine) enterScope(t *task, scope policy.Scope) int {
	scope.Parent = t.Ambient.Scope
	t.Ambient.Scope = m.Ledger.Open(scope)
	return t.Ambient.Scope
}

func (s *span) close(m *Machine, t *task, outcome, text string) {
	r := s.Record
	r.Outcome, r.Text, r.MS = outcome, value.Clip(text, maxRecordText), m.Now-s.Since
	r.Spend = m.Ledger.Scopes[s.Scope].Spent.String()
	m.record(t, r)
	m.showUncut(effect.Record{Step: r.Step, Outcome: outcome, Text: text})
}

func (m *Machine) showUncut(r effect.Record) {
	if m.Uncut != nil {
		m.Uncut(r)
	}
}

// abandon closes a span, if it was opened, whose frame is being unwound.
func (s *span) abandon(m *Machine, t *task, err *thrown) {
	switch {
	case s == nil:
	case err == nil:
		s.close(m, t, "canceled", "")
	default:
		s.close(m, t, err.kind(), err.Error())
	}
}

// spans lists those that are open.
func (m *Machine) spans() (open []*span) {
	for _, id := range sortedKeys(m.Tasks) {
		for _, f := range m.Tasks[id].Frames {
			if f.Native == nil {
				continue
			}
			switch r := f.Native.routine.(type) {
			case *procedureCall:
				open = append(open, r.Span)
			case *delegation:
				open = append(open, r.Span)
			}
		}
	}
	return slices.DeleteFunc(open, func(s *span) bool { return s == nil })
}

// OpenCalls gives the records of the calls that have yet to end, with how long each had taken at a moment.
func (m *Machine) OpenCalls(now int64) (records []effect.Record) {
	for _, s := range m.spans() {
		r := s.Record
		r.Outcome, r.MS = "started", now-s.Since
		records = append(records, r)
	}
	return records
}

// show gives a value's text for a record or a summary.
func (m *Machine) show(v value.Value) string {
	text := v.String()
	if v.Kind() != value.KindStr {
		m.charge(len(text))
		m.fuel -= int64(len(text) * printFuel)
	}
	return text
}
