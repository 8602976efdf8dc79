package machine

import (
	"errors"
	"fmt"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxTrace   = 20
	maxMessage = 16 << 10
)

// thrown is an Orchard error on its way to a catch.
type thrown struct {
	value value.Value
	Sites []site `json:"sites,omitempty"` // innermost first
}

type site struct {
	Func int `json:"func"`
	PC   int `json:"pc"`
	More int `json:"more,omitempty"` // how many further frames in a row are the same
}

func (e *thrown) Error() string { return value.Clip(e.value.Get("message").String(), maxMessage) }

func (e *thrown) kind() string {
	if kind := e.value.Get("kind").Str(); kind != "" {
		return value.Clip(kind, 100)
	}
	return "thrown"
}

func failure(kind string, message, detail value.Value) *thrown {
	return &thrown{value: value.Record("Error", entry("message", message), entry("kind", value.Str(kind)), entry("detail", detail))}
}

func entry(key string, v value.Value) value.Entry { return value.Entry{Key: key, Value: v} }

// raise makes the error of a throw statement.
func (m *Machine) raise(v value.Value) error {
	if _, ok := v.Lookup("message"); ok {
		return &thrown{value: v}
	}
	if v.IsText() {
		return failure("thrown", v, value.Null)
	}
	e := failure("thrown", value.Str(value.Clip(m.show(v), maxMessage)), v)
	if err := e.value.Check(); err != nil {
		return err
	}
	return e
}

func (m *Machine) asThrown(err error) *thrown {
	var (
		ready  *thrown
		known  *value.Error
		remote *effect.Failure
		breach *policy.Breach
	)
	message := value.Str(err.Error())
	switch {
	case errors.As(err, &ready):
		return ready
	case errors.As(err, &known):
		return failure(known.Kind, message, value.Null)
	case errors.As(err, &remote):
		detail, _ := m.readJSON(remote.Detail) // null if there is none
		return failure(remote.Kind, message, detail)
	case errors.As(err, &breach):
		m.noteCap(breach)
		return failure("policy", message, value.Map(entry("cap", value.Str(string(breach.Cap)))))
	}
	return failure("runtime", message, value.Null)
}

// throw unwinds t to the nearest handler, or ends it with the error.
func (m *Machine) throw(t *task, err error) {
	if m.Tasks[t.ID] != t {
		return
	}
	e := m.asThrown(err)
	if e.Sites == nil {
		e.Sites = t.sites()
	}
	m.fuel -= throwFuel + int64(len(t.Frames))
	for len(t.Frames) > 0 {
		f := t.top()
		if f.Native != nil {
			if r, ok := f.Native.routine.(catcher); ok && r.catch(m, t, e) {
				return
			}
		}
		for len(t.Blocks) > 0 && t.Blocks[len(t.Blocks)-1].Frame == len(t.Frames)-1 {
			b := t.Blocks[len(t.Blocks)-1]
			m.leaveBlock(t)
			if b.Handler >= 0 && (b.Only == "" || b.Only == e.kind()) && !m.isStop(e) {
				t.stack, f.PC = append(t.stack[:b.Height], e.value), b.Handler
				if b.Finally {
					t.push(e.wayOut())
				}
				return
			}
		}
		m.unwind(t, len(t.Frames)-1, e)
	}
	t.Error = e
	t.push(e.value)
	m.retire(t)
}

func (t *task) sites() (sites []site) {
	for i := len(t.Frames) - 1; i >= 0 && len(sites) <= maxTrace; i-- {
		f, last := &t.Frames[i], len(sites)-1
		switch pc := max(f.PC-1, 0); {
		case f.Native != nil:
		case last >= 0 && sites[last].Func == f.Func && sites[last].PC == pc:
			sites[last].More++
		default:
			sites = append(sites, site{Func: f.Func, PC: pc})
		}
	}
	return sites
}

func (m *Machine) trace(sites []site) (trace contract.Trace) {
	for i, s := range sites {
		if i == maxTrace {
			trace.Stack = append(trace.Stack, "and more")
			break
		}
		f := &m.program.Funcs[s.Func]
		at := fmt.Sprintf("%s:%d", m.program.Where(f, s.PC), f.Code.Positions[s.PC].Col)
		if i == 0 {
			trace.At = at
		}
		name := f.Name
		if f.Kind == ir.FuncHandler {
			name = "on " + name
		} else if name == "" {
			name = string(f.Kind)
		}
		line := fmt.Sprintf("%s (%s)", name, at)
		if s.More > 0 {
			line += fmt.Sprintf(", %d times", s.More+1)
		}
		trace.Stack = append(trace.Stack, line)
	}
	return trace
}

// here gives the file and line that t has reached, and the agent whose code that is.
func (m *Machine) here(t *task) (at string, agent int) {
	for i := len(t.Frames) - 1; i >= 0; i-- {
		if f := t.Frames[i]; f.Native == nil {
			code := &m.program.Funcs[f.Func]
			return m.program.Where(code, max(f.PC-1, 0)), max(code.Agent, 0)
		}
	}
	return "", 0
}
