package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

// task is one thread of the program. Every value that it holds is on its stack.
type task struct {
	ID      int     `json:"id"`
	Frames  []frame `json:"frames,omitempty"`
	Blocks  []block `json:"blocks,omitempty"`
	Ambient ambient `json:"ambient"`
	Home    int     `json:"home,omitempty"`  // the scope it was started in
	Depth   int     `json:"depth,omitempty"` // of the call that started it
	Height  int     `json:"height"`          // of stack, in a snapshot
	stack   []value.Value

	Parked       bool           `json:"parked,omitempty"`
	Awaits       int            `json:"awaits,omitempty"` // the step of its effect
	Result       *effect.Result `json:"result,omitempty"` // that effect's, until it is taken
	answeredStep int            // whose Result it is, for a Past
	Watcher      int            `json:"watcher,omitempty"`

	// A finished task keeps its value, or its error's, on the stack until it is collected.
	Finished bool    `json:"finished,omitempty"`
	Error    *thrown `json:"error,omitempty"`
}

// frame is a call of IR code or of a routine. Its values start at Base.
type frame struct {
	Func       int     `json:"func,omitempty"`
	PC         int     `json:"pc,omitempty"`
	Base       int     `json:"base"`
	Depth      int     `json:"depth"`
	Activation int     `json:"activation,omitempty"` // of the procedure; a lambda has its maker's
	Native     *native `json:"native,omitempty"`
}

// native is a routine, with what to restore when it ends.
type native struct {
	routine routine
	outer   ambient
}

// routine is a part of the language that the machine runs itself, as a state
// machine with exported fields. resume is called whenever its frame is on top
// and its task runs. It must make a call, park the task, finish or fail.
type routine interface {
	resume(m *Machine, t *task) error
}

// catcher is a routine that may handle an error of a call that it made.
type catcher interface {
	catch(m *Machine, t *task, err *thrown) bool
}

// aborter is a routine with work to undo when its frame is unwound; err is nil unless an error is the cause.
type aborter interface {
	abort(m *Machine, t *task, err *thrown)
}

// ambient is what a task takes from its surroundings, and passes to those it starts.
type ambient struct {
	Scope       int   `json:"scope"`
	Call        int   `json:"call,omitempty"` // the step of the enclosing call's record
	Delegations int   `json:"delegations,omitempty"`
	Agents      []int `json:"agents,omitempty"` // whose policies all apply
	InRetry     bool  `json:"in_retry,omitempty"`
	Unsafe      bool  `json:"unsafe,omitempty"`
	Repeating   bool  `json:"repeating,omitempty"` // a person has let the model make this call again
	// UnsafeCall is the outermost @unsafe call, as a note of the turn would name it.
	UnsafeCall *deed `json:"unsafe_call,omitempty"`
	// ReplyTask and ReplyCall find the call by a model that a reply ends.
	ReplyTask int `json:"reply_task,omitempty"`
	ReplyCall int `json:"reply_call,omitempty"`
}

// block is an open try, finally, retry or budget.
type block struct {
	Frame   int     `json:"frame"`
	Height  int     `json:"height"`
	Handler int     `json:"handler"` // -1 for a budget
	Only    string  `json:"only,omitempty"`
	Outer   ambient `json:"outer"`
	Finally bool    `json:"finally,omitempty"` // its Handler is a finally
}

func (t *task) push(values ...value.Value) { t.stack = append(t.stack, values...) }
func (t *task) top() *frame                { return &t.Frames[len(t.Frames)-1] }

// locals are the values of the top frame.
func (t *task) locals() []value.Value { return t.stack[t.top().Base:] }

func (t *task) pop() value.Value { return t.take(1)[0] }

// take pops n values, which stay valid until the next push.
func (t *task) take(n int) []value.Value {
	values := t.stack[len(t.stack)-n:]
	t.stack = t.stack[:len(t.stack)-n]
	return values
}

func (t *task) depth() int {
	if len(t.Frames) == 0 {
		return t.Depth
	}
	return t.top().Depth
}

// enter starts a routine, whose locals are the top n values.
func (t *task) enter(r routine, n int) {
	t.Frames = append(t.Frames, frame{Base: len(t.stack) - n, Depth: t.depth(), Native: &native{r, t.Ambient}})
}

// takeResult gives the answer to the task's effect, or nil if it has not asked.
func (t *task) takeResult() *effect.Result {
	result := t.Result
	t.Result = nil
	return result
}

// next finds the task to run.
func (m *Machine) next() *task {
	for {
		if n := len(m.Running); n > 0 {
			if t := m.Tasks[m.Running[n-1]]; t != nil && !t.Parked && !t.Finished {
				return t
			}
			m.Running = m.Running[:n-1]
		} else if len(m.Ready) > 0 {
			m.Running, m.Ready = append(m.Running, m.Ready[0]), m.Ready[1:]
		} else {
			return nil
		}
	}
}

// current reports whether t is alive and able to run.
func (m *Machine) current(t *task) bool { return m.Tasks[t.ID] == t && !t.Parked && !t.Finished }

// wake lets a parked task look again at what it waits for.
func (m *Machine) wake(id int) {
	if t := m.Tasks[id]; t != nil && t.Parked && t.Awaits == 0 {
		t.Parked = false
		m.Ready = append(m.Ready, id)
	}
}

// awaitSettlement parks t until some effect settles.
func (m *Machine) awaitSettlement(t *task) {
	t.Parked = true
	m.AwaitingSettlement = append(m.AwaitingSettlement, t.ID)
}

func (m *Machine) wakeOnSettlement() {
	for _, id := range m.AwaitingSettlement {
		m.wake(id)
	}
	m.AwaitingSettlement = nil
}

// spawn starts a task in parent's surroundings; the caller gives it a frame.
func (m *Machine) spawn(parent *task) (*task, error) {
	if len(m.Tasks) >= maxTasks {
		return nil, errTasks
	}
	m.LastTask++
	t := &task{ID: m.LastTask, Ambient: parent.Ambient, Home: parent.Ambient.Scope, Depth: parent.depth()}
	m.Ledger.Hold(t.Home)
	m.Tasks[t.ID] = t
	if m.Past != nil {
		m.Past.Spawned(t.ID, parent.ID)
	}
	m.Running = append(m.Running, t.ID)
	m.charge(taskSize)
	return t, nil
}

// spawnCall starts a task that calls f.
func (m *Machine) spawnCall(parent *task, f value.Value, args ...value.Value) (*task, error) {
	t, err := m.spawn(parent)
	if err != nil {
		return nil, err
	}
	t.push(f)
	t.push(args...)
	if err := m.callValue(t, len(args), nil); err != nil {
		m.discard(t)
		return nil, err
	}
	return t, nil
}

// finish ends the top frame, which gives v to the one below.
func (m *Machine) finish(t *task, v value.Value) error {
	m.leaveFrame(t)
	t.push(v)
	if len(t.Frames) == 0 {
		m.retire(t)
	}
	return nil
}

func (m *Machine) leaveFrame(t *task) {
	last := len(t.Frames) - 1
	for len(t.Blocks) > 0 && t.Blocks[len(t.Blocks)-1].Frame == last {
		m.leaveBlock(t)
	}
	f := t.top()
	if f.Native != nil {
		m.restore(t, f.Native.outer)
	}
	t.stack, t.Frames = t.stack[:f.Base], t.Frames[:last]
}

func (m *Machine) leaveBlock(t *task) {
	last := len(t.Blocks) - 1
	m.restore(t, t.Blocks[last].Outer)
	t.Blocks = t.Blocks[:last]
}

// restore goes back to outer, letting go of the scopes opened since.
func (m *Machine) restore(t *task, outer ambient) {
	for id := t.Ambient.Scope; id != outer.Scope; {
		parent := m.Ledger.Scopes[id].Parent
		m.Ledger.Release(id)
		id = parent
	}
	t.Ambient = outer
}

// unwind abandons all but the first keep frames of t, and what it waits for.
func (m *Machine) unwind(t *task, keep int, cause *thrown) {
	if t.Awaits != 0 {
		m.cancelEffect(t.Awaits)
	}
	t.Awaits, t.Result = 0, nil
	for len(t.Frames) > keep {
		if native := t.top().Native; native != nil {
			if r, ok := native.routine.(aborter); ok {
				r.abort(m, t, cause)
			}
		}
		m.leaveFrame(t)
	}
}

func (m *Machine) retire(t *task) {
	t.Finished = true
	t.stack, t.Frames, t.Blocks = slices.Clone(t.stack[len(t.stack)-1:]), nil, nil
	m.Ledger.Release(t.Home)
	m.wake(t.Watcher)
}

// collect takes a finished task's value or error.
func (m *Machine) collect(t *task) (value.Value, error) {
	delete(m.Tasks, t.ID)
	if t.Error != nil {
		t.Error.value = t.stack[0]
		return value.Null, t.Error
	}
	return t.stack[0], nil
}

// discard cancels a task, if there is one.
func (m *Machine) discard(t *task) {
	if t == nil || m.Tasks[t.ID] != t {
		return
	}
	delete(m.Tasks, t.ID)
	if !t.Finished {
		m.unwind(t, 0, nil)
		m.Ledger.Release(t.Home)
		m.wake(t.Watcher)
	}
}
