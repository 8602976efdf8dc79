package machine

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// call starts a function whose arguments are on the stack, in order.
func (m *Machine) call(t *task, c *value.Closure) error {
	f := &m.program.Funcs[c.Func]
	if f.Kind == ir.FuncTool || f.Kind == ir.FuncSkill || f.TimeoutMS != 0 {
		t.enter(&procedureCall{Func: c.Func, Counted: f.Kind == ir.FuncFn}, len(f.Params))
		return nil
	}
	return m.enterCode(t, c)
}

func (m *Machine) enterCode(t *task, c *value.Closure) error {
	if t.depth() >= maxCallDepth {
		return errDepth
	}
	f := &m.program.Funcs[c.Func]
	entered := frame{Func: c.Func, Base: len(t.stack) - len(f.Params), Depth: t.depth() + 1, Activation: c.Home}
	if !isLambda(f) {
		m.Activations++
		entered.Activation = int(m.Activations)
	}
	if (entered.Base+f.Slots)*value.ItemSize > maxMemory {
		return errMemory
	}
	for _, cell := range c.Cells {
		t.push(value.Box(cell))
	}
	t.stack = append(t.stack, make([]value.Value, entered.Base+f.Slots-len(t.stack))...)
	t.Frames = append(t.Frames, entered)
	return nil
}

func isLambda(f *ir.Func) bool { return f.Kind == ir.FuncLambda || f.Kind == ir.FuncThunk }

// callValue calls the function that lies under n arguments.
func (m *Machine) callValue(t *task, n int, labels []string) error {
	operands := t.take(n + 1)
	if operands[0].Kind() != value.KindFunc {
		return value.Errorf("type", "%s cannot be called", operands[0].TypeName())
	}
	c := operands[0].Closure()
	f := &m.program.Funcs[c.Func]
	args := operands[1:]
	if n != len(f.Params) || slices.ContainsFunc(labels, func(l string) bool { return l != "" }) {
		name := f.Name
		if isLambda(f) {
			name = "the function"
		}
		var err error
		if args, err = bind(name, f.Params, args, labels); err != nil {
			return err
		}
	}
	t.push(args...)
	return m.call(t, c)
}

// bind puts positional and labelled arguments in the order of params, and fills in defaults.
func bind(name string, params []ir.Field, args []value.Value, labels []string) ([]value.Value, error) {
	bound, given := make([]value.Value, len(params)), make([]bool, len(params))
	position := 0
	for i, arg := range args {
		at := position
		if i < len(labels) && labels[i] != "" {
			at = slices.IndexFunc(params, func(p ir.Field) bool { return p.Name == labels[i] })
			if at < 0 {
				return nil, value.Errorf("argument", "%s has no parameter %q", name, labels[i])
			}
		} else {
			position++
		}
		if at >= len(params) {
			return nil, value.Errorf("argument", "%s takes at most %d arguments, not %d", name, len(params), len(args))
		}
		if given[at] {
			return nil, value.Errorf("argument", "%s was given %q twice", name, params[at].Name)
		}
		bound[at], given[at] = arg, true
	}
	for i, p := range params {
		if given[i] {
			continue
		}
		if p.Required() {
			return nil, value.Errorf("argument", "%s needs the argument %q", name, p.Name)
		}
		bound[i] = p.Default
	}
	return bound, nil
}

// escape returns from the procedure that made the running lambda; if that is
// over, or lies beyond a spawn or a parallel, from the lambda itself.
func (m *Machine) escape(t *task, home int, v value.Value) error {
	for owner := t; owner != nil; owner = m.mapperOf(owner) {
		for i := len(owner.Frames) - 1; i >= 0; i-- {
			if f := owner.Frames[i]; f.Native == nil && f.Activation == home && !isLambda(&m.program.Funcs[f.Func]) {
				if m.finallyBeforeReturn(t, owner, i, home, v) {
					return nil
				}
				m.unwind(owner, i+1, nil) // cancelling a map's tasks wakes their owner
				return m.finish(owner, v)
			}
		}
	}
	return m.returnFromFrame(t, v)
}

// mapperOf gives the task whose concurrent map t works for, if there is one.
func (m *Machine) mapperOf(t *task) *task {
	if owner := m.Tasks[t.Watcher]; owner != nil && !owner.Finished && owner.top().Native != nil {
		if _, ok := owner.top().Native.routine.(*concurrentMap); ok {
			return owner
		}
	}
	return nil
}

// reply ends the nearest call that a model made, or else the turn.
func (m *Machine) reply(t *task, v value.Value) {
	if m.finallyBeforeReply(t, v) {
		return
	}
	if t.Ambient.ReplyCall == 0 {
		m.end(completion(v))
		return
	}
	caller, step := m.Tasks[t.Ambient.ReplyTask], t.Ambient.ReplyCall
	for i := 0; caller != nil && i < len(caller.Frames); i++ {
		native := caller.Frames[i].Native
		if native == nil {
			continue
		}
		if c, ok := native.routine.(*procedureCall); ok && c.Span != nil && c.Span.Record.Step == step {
			m.unwind(caller, i+1, nil)
			c.stop(m)
			caller.push(v)
			m.wake(caller.ID)
			if caller == t {
				return
			}
		}
	}
	if m.Tasks[t.ID] == t { // a task that the call started, which has nothing more to do
		m.unwind(t, 0, nil)
		t.push(v)
		m.retire(t)
	}
}

// procedureCall wraps a tool or skill in its count, approval, record and timeout. Its locals are the arguments.
type procedureCall struct {
	Func    int   `json:"func"`
	Counted bool  `json:"counted,omitempty"`
	ByModel bool  `json:"by_model,omitempty"`
	Span    *span `json:"span,omitempty"`

	// With @timeout the body is a task of its own.
	Child    int   `json:"child,omitempty"`
	Timer    int   `json:"timer,omitempty"`
	Expired  bool  `json:"expired,omitempty"`
	CutOff   []int `json:"cut_off,omitempty"`  // never-again effects that were in flight then
	Stopping []int `json:"stopping,omitempty"` // other writes that were
}

func (c *procedureCall) resume(m *Machine, t *task) error {
	f := &m.program.Funcs[c.Func]
	switch {
	case c.Span == nil:
		return c.start(m, t, f)
	case c.Expired:
		return c.timedOut(m, t, f)
	case c.Child != 0:
		child := m.Tasks[c.Child]
		if child != nil && !child.Finished {
			t.Parked = true
			return nil
		}
		if child == nil {
			return errCanceledTask
		}
		v, err := m.collect(child)
		c.stop(m)
		if err != nil {
			return err
		}
		t.push(v)
	}
	v := t.pop()
	c.Span.close(m, t, "ok", m.show(v))
	return m.finish(t, v)
}

func (c *procedureCall) start(m *Machine, t *task, f *ir.Func) error {
	if !c.Counted {
		var err error
		c.Counted, err = m.countToolCall(t)
		if !c.Counted {
			return err
		}
	}
	record := effect.Record{Kind: strings.Replace(string(f.Kind), "fn", "tool", 1), Name: f.Name, Args: m.showArguments(t, f), At: m.program.Where(f, 0)}
	if f.Unsafe && m.Stop != nil && !t.Ambient.Unsafe { // Even if it was approved, it has not begun.
		t.freeze()
		return nil
	}
	if f.Agent >= 0 && !slices.Contains(t.Ambient.Agents, f.Agent) {
		m.enterAgent(t, f.Agent)
	}
	if f.Unsafe && !f.Preapproved && !m.policy(t).AllowUnsafeTools {
		if ok, err := c.approvedArguments(m, t, &record); !ok {
			return err
		}
	}
	c.Span = m.open(t, record, policy.Scope{}, f.Kind == ir.FuncSkill)
	if f.Unsafe && !t.Ambient.Unsafe && m.Version.Has(rules.Inbox) {
		t.Ambient.UnsafeCall = &deed{Call: c.Span.Record.Step, Text: f.Name + " " + c.Span.Record.Args}
	}
	t.Ambient.Unsafe = t.Ambient.Unsafe || f.Unsafe
	if c.ByModel {
		t.Ambient.ReplyTask, t.Ambient.ReplyCall = t.ID, c.Span.Record.Step
	}
	body := t
	if f.TimeoutMS != 0 {
		var err error
		if body, err = m.spawn(t); err != nil {
			return err
		}
		timer := m.issue(t, effect.Effect{Name: effect.DeadlineName, Summary: "timeout of " + f.Name, Timer: &effect.Timer{Until: m.after(f.TimeoutMS)}})
		m.Effects-- // a deadline is no progress: it must not keep an endless loop alive
		timer.Deadline = true
		c.Child, c.Timer, body.Watcher, t.Parked = body.ID, timer.Effect.Step, t.ID, true
		body.push(t.locals()...)
	}
	err := m.enterCode(body, &value.Closure{Func: c.Func})
	if err != nil && body != t {
		m.throw(body, err)
		return nil
	}
	return err
}

func (m *Machine) showArguments(t *task, f *ir.Func) string {
	return m.show(value.Map(entries(paramNames(f), t.locals())...))
}

// expire cancels all that the call started, at once: it may be computing and never wait.
func (c *procedureCall) expire(m *Machine, t *task) {
	if child := m.Tasks[c.Child]; child == nil || child.Finished {
		return
	}
	c.Expired = true
	for _, step := range sortedKeys(m.Pending) {
		switch p := m.Pending[step]; {
		case p.Effect.Tool == nil || !m.Ledger.Within(p.Scope, c.Span.Scope):
		case p.Effect.Tool.NeverAgain:
			c.CutOff = append(c.CutOff, step)
		case p.Effect.Tool.Writes && m.Version.Has(rules.WritesEndFirst):
			c.Stopping = append(c.Stopping, step)
		}
	}
	for _, id := range sortedKeys(m.Tasks) {
		if other := m.Tasks[id]; other != nil && !other.Finished && m.Ledger.Within(other.Home, c.Span.Scope) {
			m.discard(other)
		}
	}
}

func (c *procedureCall) timedOut(m *Machine, t *task, f *ir.Func) error {
	if slices.ContainsFunc(slices.Concat(c.CutOff, c.Stopping), func(step int) bool { return m.Pending[step] != nil }) {
		m.awaitSettlement(t)
		return nil
	}
	limit := value.Millis(f.TimeoutMS)
	if c.CutOff != nil {
		return value.Errorf(unknownOutcome, "%s timed out after %s in the middle of a call that is never run twice; that call may have taken effect", f.Name, limit)
	}
	return value.Errorf("timeout", "%s timed out after %s", f.Name, limit)
}

// stop ends the body's task and the timer, if there are any.
func (c *procedureCall) stop(m *Machine) {
	m.cancelEffect(c.Timer)
	m.discard(m.Tasks[c.Child])
	c.Child, c.Timer = 0, 0
}

func (c *procedureCall) abort(m *Machine, t *task, err *thrown) {
	c.stop(m)
	c.Span.abandon(m, t, err)
}
