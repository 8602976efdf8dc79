package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/value"
)

var errCanceledTask = value.Errorf("concurrency", "the task was cancelled")

func (m *Machine) startAwait(t *task) error {
	future := t.pop()
	if future.Kind() != value.KindFuture {
		return value.Errorf("concurrency", "await needs a future, not %s", future.TypeName())
	}
	awaited := m.Tasks[int(future.Int())]
	if awaited == nil || awaited.Watcher != 0 {
		return value.Errorf("concurrency", "this future was already awaited, or its task was cancelled")
	}
	awaited.Watcher = t.ID
	t.enter(&await{Task: awaited.ID}, 0)
	return nil
}

// await waits for one task.
type await struct {
	Task int `json:"task"`
}

func (a *await) resume(m *Machine, t *task) error {
	switch awaited := m.Tasks[a.Task]; {
	case awaited == nil:
		return errCanceledTask
	case !awaited.Finished:
		t.Parked = true
		return nil
	default:
		v, err := m.collect(awaited)
		if err != nil {
			return err
		}
		return m.finish(t, v)
	}
}

func (a *await) abort(m *Machine, _ *task, _ *thrown) {
	if awaited := m.Tasks[a.Task]; awaited != nil {
		awaited.Watcher = 0
	}
}

// group is tasks that are started in order, and whose results are taken in that order.
type group struct {
	Tasks []int `json:"tasks,omitempty"` // started, and not yet taken
	Busy  []int `json:"busy,omitempty"`
	Broke bool  `json:"broke,omitempty"` // one has failed
}

func (g *group) start(m *Machine, t *task, f value.Value, args ...value.Value) error {
	child, err := m.spawnCall(t, f, args...)
	if err == nil {
		child.Watcher = t.ID
		g.Tasks, g.Busy = append(g.Tasks, child.ID), append(g.Busy, child.ID)
	}
	return err
}

// harvest notes which tasks have ended, and pushes the results that are next in order.
func (g *group) harvest(m *Machine, t *task) {
	g.Busy = slices.DeleteFunc(g.Busy, func(id int) bool {
		child := m.Tasks[id]
		g.Broke = g.Broke || child == nil || child.Error != nil
		return child == nil || child.Finished
	})
	m.fuel -= int64(2 * len(g.Busy))
	for len(g.Tasks) > 0 {
		child := m.Tasks[g.Tasks[0]]
		if child == nil || !child.Finished || child.Error != nil {
			return
		}
		v, _ := m.collect(child)
		t.push(v)
		g.Tasks = g.Tasks[1:]
	}
}

// join parks t while tasks are busy. Once all have ended it is done, with the first error in order.
func (g *group) join(m *Machine, t *task) (done bool, err error) {
	switch {
	case len(g.Busy) > 0:
		t.Parked = true
		return false, nil
	case len(g.Tasks) == 0:
		return true, nil
	case m.Tasks[g.Tasks[0]] == nil:
		return false, errCanceledTask
	}
	_, err = m.collect(m.Tasks[g.Tasks[0]])
	return false, err
}

func (g *group) abort(m *Machine, _ *task, _ *thrown) {
	for _, id := range g.Tasks {
		m.discard(m.Tasks[id])
	}
}

// parallel runs labelled branches. Its locals are their functions, then their results.
type parallel struct {
	Labels  int `json:"labels"`
	Started int `json:"started"`
	group
}

func (p *parallel) resume(m *Machine, t *task) error {
	labels := m.program.Lists[p.Labels]
	if p.Started < len(labels) {
		p.Started++
		return p.start(m, t, t.locals()[p.Started-1])
	}
	p.harvest(m, t)
	if done, err := p.join(m, t); !done {
		return err
	}
	return m.finishChecked(t, value.Record("", entries(labels, t.locals()[len(labels):])...))
}

// finishChecked is finish for a value that was just put together.
func (m *Machine) finishChecked(t *task, v value.Value) error {
	if err := v.Check(); err != nil {
		return err
	}
	m.charge(v.Len() * value.ItemSize)
	return m.finish(t, v)
}

// maxBacklog is a few times what a run may have in flight. An item that was started
// beyond it could only wait, and would be saved again at every rollover.
const maxBacklog = 256

// concurrentMap is map with a concurrency. Its locals are the list, the function, then the results.
type concurrentMap struct {
	Width   int `json:"width"`
	Started int `json:"started"`
	group
}

func (c *concurrentMap) resume(m *Machine, t *task) error {
	items := t.locals()[0].Items()
	// While it is still starting tasks, only the newest has run. Looking at all each time would be quadratic.
	if n := len(c.Busy); n == 0 || (m.Backlog > 0 && n <= 2*maxBacklog) || n >= c.Width || c.Started == len(items) || c.Broke || m.Tasks[c.Busy[n-1]] == nil || m.Tasks[c.Busy[n-1]].Finished {
		c.harvest(m, t)
	}
	if c.Started < len(items) && len(c.Busy) < c.Width && !c.Broke {
		if len(c.Busy) > 0 && m.Backlog > 0 && m.Backlog+len(m.AwaitingSettlement) >= maxBacklog {
			m.awaitSettlement(t)
			return nil
		}
		c.Started++
		return c.start(m, t, t.locals()[1], items[c.Started-1])
	}
	if done, err := c.join(m, t); !done {
		return err
	}
	return m.finishChecked(t, value.List(slices.Clone(t.locals()[2:])))
}
