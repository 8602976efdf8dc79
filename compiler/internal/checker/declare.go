package checker

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

// namespace holds the names that a file or an agent declares.
type namespace struct {
	values, types, variants map[string]*Symbol
}

func newNamespace() *namespace {
	return &namespace{map[string]*Symbol{}, map[string]*Symbol{}, map[string]*Symbol{}}
}

func newAgent(name string, m *Module) *Agent {
	return &Agent{
		Config: defaultAgent(name, m.Dir), Module: m,
		names: newNamespace(), packTools: map[string]*Symbol{}, mcp: map[string]bool{},
	}
}

// module checks a file in passes, so that a name may be used before it is declared.
func (c *checker) module(m *Module) {
	c.mod, c.file, m.names = m, m.Source, newNamespace()
	seen := map[string]bool{}
	for _, decl := range m.Tree.Agents {
		c.once(seen, decl.Name, "agent")
		m.Agents = append(m.Agents, newAgent(decl.Name.Name, m))
	}
	// Code at file level sees the names of the first agent too.
	first := newAgent("", m)
	if len(m.Agents) > 0 {
		first = m.Agents[0]
	}
	each := func(pass func(*ast.Members, *Agent)) {
		c.agent = first
		pass(&m.Tree.Members, nil)
		for i, a := range m.Agents {
			c.agent = a
			pass(&m.Tree.Agents[i].Members, a)
		}
	}
	each(c.declare)
	each(c.resolveSignatures)
	c.agent = first
	c.checkConstants()
	c.checkDefaults()
	c.foldConstants()
	each(c.describeFields)
	each(c.configure)
	each(func(_ *ast.Members, a *Agent) {
		procs := m.Fns
		if a != nil {
			procs = slices.Concat(a.Procs, a.Handlers)
		}
		for _, p := range procs {
			c.procedure(p)
		}
	})
}

// once reports a name that is already in seen.
func (c *checker) once(seen map[string]bool, name *ast.Ident, what string) bool {
	if seen[name.Name] {
		c.errorf(name, "duplicate %s %q", what, name.Name)
		return false
	}
	seen[name.Name] = true
	return true
}

// declare enters the names of a file, or of its agent a.
func (c *checker) declare(members *ast.Members, a *Agent) {
	names := c.mod.names
	if a != nil {
		names = a.names
	}
	var symbols []*Symbol
	add := func(kind SymbolKind, name *ast.Ident) *Symbol {
		s := &Symbol{Kind: kind, Name: name.Name, at: name.Span, facts: dynamic}
		c.Symbols[name] = s
		symbols = append(symbols, s)
		return s
	}
	for _, d := range members.Records {
		c.defineType(add(record, d.Name), ir.TypeRecord)
	}
	for _, d := range members.Enums {
		c.declareEnum(add(enum, d.Name), d, names)
	}
	for _, d := range members.Constants {
		add(Constant, d.Name)
	}
	for _, d := range members.States {
		a.States = append(a.States, add(State, d.Name))
	}
	for _, d := range members.Procs {
		p := c.newProc(d, a)
		add(Procedure, d.Name).Proc = p
		if a != nil {
			a.Procs = append(a.Procs, p)
		} else {
			c.mod.Fns = append(c.mod.Fns, p)
		}
	}
	for _, u := range members.Uses {
		switch u.Kind {
		case ast.UseImport:
			s := add(unresolved, u.Name)
			if m := c.mod.Imports[u]; m != nil && m.names != nil {
				s.Kind, s.module = module, m
			}
		case ast.UseMCP:
			add(server, u.Name)
		}
	}
	slices.SortFunc(symbols, func(a, b *Symbol) int { return a.at.Start - b.at.Start })
	for _, s := range symbols {
		c.enter(s, names)
	}
}

func (c *checker) enter(s *Symbol, names *namespace) {
	table, outer, what := names.values, c.mod.names.values, "name"
	if s.Kind == record || s.Kind == enum {
		table, outer, what = names.types, c.mod.names.types, "type"
	}
	if other := cmp.Or(table[s.Name], outer[s.Name]); other != nil {
		hint := fmt.Sprintf("it is also declared on line %d", c.file.Line(other.at.Start))
		c.hintf(s.at, hint, "duplicate %s %q", what, s.Name)
		return
	}
	table[s.Name] = s
}

func (c *checker) defineType(s *Symbol, kind ir.TypeKind) {
	s.Def = len(c.defs)
	s.facts.Type = ir.Type{Kind: kind, Def: s.Def}
	c.defs = append(c.defs, s)
}

func (c *checker) declareEnum(s *Symbol, d *ast.EnumDecl, names *namespace) {
	c.defineType(s, ir.TypeEnum)
	s.byName = map[string]*Symbol{}
	seen := map[string]bool{}
	for _, decl := range d.Variants {
		name := decl.Name.Name
		v := &Symbol{Kind: Variant, Name: name, Enum: s.Name, facts: s.facts}
		c.Symbols[decl.Name] = v
		if !c.once(seen, decl.Name, "variant") {
			continue
		}
		s.variants, s.byName[name] = append(s.variants, v), v
		if names.variants[name] != nil || c.mod.names.variants[name] != nil {
			v = &Symbol{Kind: Variant, Name: name, facts: dynamic}
		}
		names.variants[name] = v
	}
}

var (
	procName  = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	funcKinds = map[token.Kind]ir.FuncKind{token.Fn: ir.FuncFn, token.Tool: ir.FuncTool, token.Skill: ir.FuncSkill, token.On: ir.FuncHandler}
)

func (c *checker) newProc(d *ast.Proc, a *Agent) *Proc {
	if !procName.MatchString(d.Name.Name) {
		c.hintf(d.Name, "use lower snake case, as in send_report", "the %s name %q must match [a-z][a-z0-9_]*", d.Kind, d.Name.Name)
	}
	f := ir.Func{Name: d.Name.Name, Kind: funcKinds[d.Kind], File: c.mod.Index, Line: c.file.Line(d.Name.Start)}
	return &Proc{Func: f, Decl: d, Module: c.mod, Agent: a}
}

func (c *checker) resolveSignatures(members *ast.Members, a *Agent) {
	for _, d := range members.Records {
		c.Symbols[d.Name].sig = c.signature(d.Fields, "field")
	}
	for _, d := range members.Enums {
		for _, v := range d.Variants {
			c.Symbols[v.Name].sig = c.signature(v.Payload, "field")
		}
	}
	for _, d := range members.States {
		s := c.Symbols[d.Name]
		s.Field = c.param(d, "state")
		s.facts.Type, s.annotated = s.Field.Type, true
	}
	for _, d := range members.Procs {
		s := c.Symbols[d.Name]
		s.sig = c.procSignature(s.Proc)
		if d.Kind == token.Tool && strings.HasPrefix(s.Name, "skill_") {
			if other := a.names.values[strings.TrimPrefix(s.Name, "skill_")]; other != nil && other.Proc != nil && other.Proc.Func.Kind == ir.FuncSkill {
				c.errorf(d.Name, "duplicate tool %q: the model sees the skill %q under that name", s.Name, other.Name)
			}
		}
	}
	seen := map[string]bool{}
	for _, d := range members.Handlers {
		c.once(seen, d.Name, "handler")
		p := c.newProc(d, a)
		c.procSignature(p)
		a.Handlers = append(a.Handlers, p)
	}
}

func (c *checker) procSignature(p *Proc) *signature {
	sig := c.signature(p.Decl.Params, "parameter")
	p.Params, p.Func.Result = sig.params, c.resolveType(p.Decl.Result)
	return sig
}

func (c *checker) signature(decls []*ast.Param, what string) *signature {
	var params []*Param
	seen := map[string]bool{}
	for _, d := range decls {
		p := c.param(d, what)
		if c.once(seen, d.Name, what) {
			params = append(params, p)
		}
	}
	return newSignature(params)
}

func (c *checker) param(d *ast.Param, what string) *Param {
	p := &Param{decl: d, Field: ir.Field{Name: d.Name.Name, Type: c.resolveType(d.Type), HasDefault: d.Default != nil}}
	if p.HasDefault {
		c.defaults = append(c.defaults, pendingDefault{p, c.agent, what})
	}
	return p
}
