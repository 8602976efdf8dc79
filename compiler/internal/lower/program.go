// Package lower turns a checked program into IR.
package lower

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

type lowering struct {
	*checker.Info
	program *ir.Program
	funcs   map[*checker.Proc]int32
	agents  map[*checker.Agent]int
	states  map[*checker.Symbol]int32
	consts  map[constKey]int32
	named   map[*checker.Symbol]int32 // the constants of files, in Consts
	lists   map[string]int32
	pending []*checker.Proc
}

type constKey struct {
	kind       value.Kind
	text, enum string
}

// Program lowers the main module's fns and first agent, and whatever they reach.
// The checker must have found no error.
func Program(main *checker.Module, files []string, info *checker.Info) *ir.Program {
	l := &lowering{
		Info: info, program: &ir.Program{Version: ir.Version, Files: files, Types: info.Types},
		funcs: map[*checker.Proc]int32{}, agents: map[*checker.Agent]int{}, states: map[*checker.Symbol]int32{},
		consts: map[constKey]int32{}, lists: map[string]int32{}, named: map[*checker.Symbol]int32{},
	}
	if len(main.Agents) > 0 {
		a := main.Agents[0]
		l.agent(a)
		for _, p := range a.Handlers {
			h := p.Handler
			h.Func = int(l.proc(p))
			l.program.Agents[0].Handlers = append(l.program.Agents[0].Handlers, h)
		}
	}
	for _, p := range main.Fns {
		l.proc(p)
	}
	for i := 0; i < len(l.pending); i++ {
		l.procBody(l.pending[i])
	}
	slices.Sort(l.program.Env)
	l.program.Env = slices.Compact(l.program.Env)
	return l.program
}

// agent returns an agent's index, adding it with its state and procedures the first time.
func (l *lowering) agent(a *checker.Agent) int {
	if index, ok := l.agents[a]; ok {
		return index
	}
	p := l.program
	index, config := len(p.Agents), a.Config
	l.agents[a] = index
	for _, s := range a.States {
		l.states[s] = push(&p.States, ir.State{Agent: index, Field: s.Field.Field})
	}
	if w := config.Workspace(); w != nil && w.PerSession && index == 0 {
		p.States = append(p.States, ir.State{Field: ir.Field{Name: ir.WorkspaceState, Type: ir.Type{Kind: ir.TypeStr}, HasDefault: true, Default: value.Str("")}})
	}
	for _, proc := range a.Procs {
		f := l.proc(proc)
		if proc.Func.Kind != ir.FuncFn {
			config.Tools = append(config.Tools, int(f))
		}
	}
	p.Agents = append(p.Agents, config)
	p.Env = append(p.Env, a.Env...)
	for _, name := range slices.Concat(a.Module.EnvFiles, a.EnvFiles) {
		if !slices.Contains(p.EnvFiles, name) {
			p.EnvFiles = append(p.EnvFiles, name)
		}
	}
	return index
}

// proc returns a procedure's index, and queues its body the first time.
func (l *lowering) proc(p *checker.Proc) int32 {
	index, ok := l.funcs[p]
	if !ok {
		index = push(&l.program.Funcs, ir.Func{})
		l.funcs[p], l.pending = index, append(l.pending, p)
	}
	return index
}

func (l *lowering) procBody(p *checker.Proc) {
	f := &function{lowering: l, Func: p.Func, proc: p, slots: map[*checker.Symbol]int32{}}
	f.Params, f.Agent = checker.Fields(p.Params), -1
	// A fn is pure, so calling one does not bring its agent into the program.
	if _, present := l.agents[p.Agent]; present || f.Kind != ir.FuncFn {
		f.Agent = l.agent(p.Agent)
	}
	f.parameters(p.Decl.Params, nil)
	f.expr(p.Decl.Body)
	f.emit(source.Span{Start: p.Decl.Body.End - 1}, ir.OpReturn)
	l.program.Funcs[l.funcs[p]] = f.Func
}

func (l *lowering) constant(v value.Value) int32 {
	if v.Kind() == value.KindVariant && len(v.Items()) > 0 || v.HasFields() || v.Kind() == value.KindList || v.Kind() == value.KindRange || v.HasSecret() {
		return push(&l.program.Consts, v)
	}
	key := constKey{kind: v.Kind(), text: v.String()}
	if v.Kind() == value.KindVariant {
		key.enum = v.Name()
	}
	index, ok := l.consts[key]
	if !ok {
		index = push(&l.program.Consts, v)
		l.consts[key] = index
	}
	return index
}

// namedConstant stores a file's constant once, however often it is used.
func (l *lowering) namedConstant(s *checker.Symbol) int32 {
	if _, stored := l.named[s]; !stored {
		l.named[s] = l.constant(s.Field.Default)
	}
	return l.named[s]
}

func (l *lowering) text(s string) int32 { return l.constant(value.Str(s)) }

func (l *lowering) list(names []string) int32 {
	key := fmt.Sprintf("%q", names)
	index, ok := l.lists[key]
	if !ok {
		index = push(&l.program.Lists, append([]string{}, names...))
		l.lists[key] = index
	}
	return index
}

// push appends to a table and returns the index.
func push[T any](table *[]T, item T) int32 {
	*table = append(*table, item)
	return count(*table) - 1
}

func count[T any](items []T) int32 { return int32(len(items)) }
