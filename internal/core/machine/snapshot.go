package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

type snapshot struct {
	state
	Values json.RawMessage `json:"values"` // the roots, packed
}

// Save writes the machine, which must have been drained.
func (m *Machine) Save() (json.RawMessage, error) {
	for _, id := range sortedKeys(m.Tasks) {
		m.Tasks[id].Height = len(m.Tasks[id].stack)
	}
	return json.Marshal(snapshot{m.state, value.Pack(m.roots())})
}

// Restore reads what Save wrote for the same program.
func Restore(p *Program, data json.RawMessage) (*Machine, error) {
	var header struct {
		Version rules.Version
		Program string
	}
	switch err := json.Unmarshal(data, &header); {
	case err != nil || !header.Version.Valid():
		return nil, errors.New("this is not a saved Orchard run")
	case header.Version.Check() != nil:
		return nil, header.Version.Check()
	case header.Program != p.Hash:
		return nil, fmt.Errorf("the run was saved for program %s, not %s", header.Program, p.Hash)
	}
	m, err := restore(p, data)
	if err != nil {
		return nil, fmt.Errorf("the saved run is damaged: %w", err)
	}
	return m, nil
}

func restore(p *Program, data json.RawMessage) (*Machine, error) {
	var saved snapshot
	if err := json.Unmarshal(data, &saved); err != nil {
		return nil, err
	}
	roots, err := value.Unpack(saved.Values)
	if err != nil {
		return nil, err
	}
	m := &Machine{state: saved.state, program: p}
	errShort := errors.New("a task or its values are missing")
	if len(roots) < len(p.States) || m.Tasks[rootTask] == nil {
		return nil, errShort
	}
	m.Variables, roots = slices.Clone(roots[:len(p.States)]), roots[len(p.States):]
	for _, id := range sortedKeys(m.Tasks) {
		t := m.Tasks[id]
		if t == nil || t.Height < 0 || t.Height > len(roots) {
			return nil, errShort
		}
		t.stack, roots = slices.Clone(roots[:t.Height]), roots[t.Height:]
	}
	return m, nil
}

// routines gives each routine the name under which snapshots hold it.
var routines = []struct {
	name string
	typ  reflect.Type
}{
	{"run", reflect.TypeFor[run]()},
	{"procedure", reflect.TypeFor[procedureCall]()},
	{"pack", reflect.TypeFor[packCall]()},
	{"worker", reflect.TypeFor[workerCall]()},
	{"gen", reflect.TypeFor[generation]()},
	{"delegate", reflect.TypeFor[delegation]()},
	{"await", reflect.TypeFor[await]()},
	{"parallel", reflect.TypeFor[parallel]()},
	{"concurrent_map", reflect.TypeFor[concurrentMap]()},
	{"each", reflect.TypeFor[each]()},
	{"reduce", reflect.TypeFor[fold]()},
	{"zone", reflect.TypeFor[zoneLookup]()},
	{"sleep", reflect.TypeFor[pause]()},
	{"approve", reflect.TypeFor[consent]()},
	{"connect", reflect.TypeFor[connection]()},
	{"secret", reflect.TypeFor[secretUse]()},
	{"ask", reflect.TypeFor[question]()},
	{"receive", reflect.TypeFor[reception]()},
	{"workspace", reflect.TypeFor[workspaceOpening]()},
}

type savedRoutine struct {
	Name  string          `json:"name"`
	State json.RawMessage `json:"state"`
	Outer ambient         `json:"outer"`
}

func (n *native) MarshalJSON() ([]byte, error) {
	fields, err := json.Marshal(n.routine)
	if err != nil {
		return nil, err
	}
	for _, r := range routines {
		if r.typ == reflect.TypeOf(n.routine).Elem() {
			return json.Marshal(savedRoutine{r.name, fields, n.outer})
		}
	}
	return nil, fmt.Errorf("the routine %T has no name", n.routine)
}

func (n *native) UnmarshalJSON(data []byte) error {
	var saved savedRoutine
	if err := json.Unmarshal(data, &saved); err != nil {
		return err
	}
	for _, r := range routines {
		if r.name == saved.Name {
			n.routine, n.outer = reflect.New(r.typ).Interface().(routine), saved.Outer
			return json.Unmarshal(saved.State, n.routine)
		}
	}
	return fmt.Errorf("unknown routine %q", saved.Name)
}
