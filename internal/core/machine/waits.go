package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

// valueWait is what an ask and a receive share.
type valueWait struct {
	Type      int    `json:"type"` // in Program.GenTypes, or -1 for text
	Subject   string `json:"subject"`
	TimeoutMS int64  `json:"timeout_ms"`
}

func (w *valueWait) weight() int { return len(w.Subject) }

func (m *Machine) waitedType(index int) ir.Type {
	if index < 0 {
		return ir.Type{Kind: ir.TypeStr}
	}
	return m.program.GenTypes[index]
}

func (w *valueWait) schema(m *Machine) effect.JSON {
	return effect.JSON(typejson.OfType(m.program.Program, m.waitedType(w.Type)))
}

// startWait takes the operands of an ask or a receive.
func (m *Machine) startWait(t *task, in ir.Instr) error {
	options, subject := t.pop(), t.pop()
	if !subject.IsText() {
		return expect(in.Op.String(), subject, value.KindStr)
	}
	w := valueWait{Type: int(in.A), Subject: subject.String(), TimeoutMS: maxWait}
	m.charge(len(w.Subject))
	if in.Op == ir.OpAsk {
		w.TimeoutMS = m.policy(t).ApprovalTimeoutMS
	}
	if timeout := options.Get("timeout"); !timeout.IsNull() {
		if err := expect("timeout", timeout, value.KindDuration); err != nil {
			return err
		}
		w.TimeoutMS = timeout.Int()
	}
	switch {
	case in.Op == ir.OpAsk && len(w.Subject) > maxApprovalLength:
		return value.Errorf("argument", "a question may hold at most %d KiB", maxApprovalLength>>10)
	case in.Op == ir.OpAsk:
		t.enter(&question{w}, 0)
	case w.Subject == "" || len(w.Subject) > effect.MaxEventName:
		return value.Errorf("argument", "an event's name has 1 to %d bytes, not %d", effect.MaxEventName, len(w.Subject))
	default:
		t.enter(&reception{w}, 0)
	}
	return nil
}

// question is an ask.
type question struct{ valueWait }

func (q *question) resume(m *Machine, t *task) error {
	result, short := t.takeResult(), value.Clip(q.Subject, maxSummary)
	switch {
	case result == nil:
	case result.Answer == nil:
		return value.Errorf("timeout", "nobody answered within %s: %s", value.Millis(q.TimeoutMS), short)
	case !result.Answer.Approve:
		return value.Errorf("denied", "%s: %s", attributed("denied", result.Answer.By, result.Answer.Reason), short)
	default:
		m.charge(len(result.Answer.Value))
		// An answer stops fitting only when a move changes the type, and then the person is asked again.
		if v, err := q.read(m, result.Answer.Value); err == nil {
			return m.finish(t, v)
		}
	}
	m.ask(t, effect.Effect{Name: effect.AskKind, Summary: "ask: " + q.Subject, Approval: &effect.Approval{
		Kind: effect.AskKind, Summary: q.Subject, Schema: q.schema(m), Until: m.after(q.TimeoutMS),
	}})
	return nil
}

func (q *question) read(m *Machine, answer effect.JSON) (value.Value, error) {
	v, err := value.ParseWritten([]byte(answer))
	if err != nil {
		return v, err
	}
	return typejson.CoerceWhole(m.program.Program, m.waitedType(q.Type), m.widen(v))
}

// reception is a receive. Its result has the event's JSON, or nothing after a timeout.
type reception struct{ valueWait }

func (r *reception) resume(m *Machine, t *task) error {
	result := t.takeResult()
	if result == nil {
		r.wait(m, t)
		return nil
	}
	if result.Value == nil {
		return value.Errorf("timeout", "no event %q came within %s", r.Subject, value.Millis(r.TimeoutMS))
	}
	m.charge(len(result.Value))
	m.noteOutside(t)
	v, err := m.readEvent(r.Type, string(result.Value))
	if err != nil {
		return err
	}
	return m.finish(t, v)
}

// wait takes the oldest event that came first, if one fits.
func (r *reception) wait(m *Machine, t *task) {
	p := m.ask(t, effect.Effect{Name: "receive", Summary: "receive " + r.Subject, Receive: &effect.Receive{
		Name: r.Subject, Schema: r.schema(m), Until: m.after(r.TimeoutMS), Endless: r.TimeoutMS >= maxWait,
	}})
	for _, k := range slices.Clone(m.Inbox.Kept) {
		if k.Name != r.Subject || m.Stop != nil {
			continue
		}
		m.charge(len(k.Body))
		_, err := m.readEvent(r.Type, k.Body)
		if err == nil {
			m.offerEvent(k, p)
			return
		}
		if m.checkEvent(effect.Letter{Name: k.Name, Value: effect.JSON(k.Body)}) != nil { // No other receive will take it either.
			m.giveBackKept(func(other *keptLetter) bool { return other == k }, err.Error())
		}
	}
}

// readEvent lets an event have more fields than its type, as other systems' do.
func (m *Machine) readEvent(typ int, body string) (value.Value, error) {
	v, err := value.ParseWritten([]byte(body))
	if err != nil {
		return v, err
	}
	return typejson.Coerce(m.program.Program, m.waitedType(typ), m.widen(v))
}

func eventValue(l effect.Letter) string { return cmp.Or(string(l.Value), "null") }

// receivers gives the waits for a name, oldest first.
func (m *Machine) receivers(name string) (waiting []*pending) {
	for _, step := range sortedKeys(m.Pending) {
		if p := m.Pending[step]; p.Effect.Receive != nil && p.Effect.Receive.Name == name {
			waiting = append(waiting, p)
		}
	}
	return waiting
}

func (m *Machine) receivedType(p *pending) int {
	return m.Tasks[p.Task].top().Native.routine.(*reception).Type
}

// receiverOf gives the oldest wait that an event fits.
func (m *Machine) receiverOf(l effect.Letter) *pending {
	for _, p := range m.receivers(l.Name) {
		if _, err := m.readEvent(m.receivedType(p), eventValue(l)); err == nil {
			return p
		}
	}
	return nil
}

// eventTypes gives the types as which an event could be received: those that wait for it now, or else all in the program.
func (m *Machine) eventTypes(name string) (types []int) {
	for _, p := range m.receivers(name) {
		types = append(types, m.receivedType(p))
	}
	waited := types != nil
	for _, in := range m.program.instructions(ir.OpReceive) {
		// A computed name may never be this one, so it does not save an event that the waits refuse.
		if in.B < 0 && !waited || in.B >= 0 && m.program.Consts[in.B].Str() == name {
			types = append(types, int(in.A))
		}
	}
	return types
}

func (p *Program) instructions(op ir.Op) (found []ir.Instr) {
	for i := range p.Funcs {
		for _, in := range p.Funcs[i].Code.Instrs {
			if in.Op == op {
				found = append(found, in)
			}
		}
	}
	return found
}

func (m *Machine) checkEvent(l effect.Letter) (misfit error) {
	if l.Name == "" || len(l.Name) > effect.MaxEventName {
		return fmt.Errorf("an event's name has 1 to %d bytes, not %d", effect.MaxEventName, len(l.Name))
	}
	if !json.Valid([]byte(eventValue(l))) {
		return errors.New("the event's value is not JSON")
	}
	for _, typ := range m.eventTypes(l.Name) {
		_, err := m.readEvent(typ, eventValue(l))
		if err == nil {
			return nil
		}
		misfit = cmp.Or(misfit, err)
	}
	return misfit
}

// offerEvent ends a wait with a kept event. Without a wait, the event stays.
func (m *Machine) offerEvent(k *keptLetter, p *pending) {
	switch {
	case p != nil:
		m.use(k)
		m.output.Cancels = append(m.output.Cancels, p.Effect.Step)
		m.closeReceive(p.Effect, "ok", k)
		m.Resolve(p.Effect.Step, effect.Result{Value: json.RawMessage(k.Body)})
	case m.eventTypes(k.Name) == nil:
		m.acknowledge(&k.Receipt, effect.Kept, "the program has no receive of this name")
	default:
		m.acknowledge(&k.Receipt, effect.Kept, "")
	}
}

func (m *Machine) closeReceive(e effect.Effect, outcome string, k *keptLetter) {
	m.output.Records = append(m.output.Records, effect.Record{
		Step: e.Step, Parent: e.Parent, At: e.At, Kind: "event", Name: e.Receive.Name, Outcome: outcome, Text: value.Clip(k.Body, maxRecordText), By: k.By,
	})
}
