package checker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
)

// body is the state of checking one procedure, or one constant.
type body struct {
	proc   *Proc // nil in a constant
	frame  *frame
	locals map[string][]*Symbol // the innermost last
	bound  []*Symbol            // in order, so that a block can unbind its own
	loop   *ast.Loop
	limits budgetLimits
}

// frame is a procedure, a lambda or a task: code that has slots of its own.
type frame struct {
	parent   *frame
	isLambda bool
	effect   effect
	captures []Capture
	captured map[*Symbol]int
}

// nested checks code that becomes a function of its own.
func (c *checker) nested(node ast.Node, isLambda bool, check func()) *frame {
	f := &frame{parent: c.frame, isLambda: isLambda, captured: map[*Symbol]int{}}
	loop, limits := c.loop, c.limits
	c.frame, c.loop = f, nil
	if isLambda {
		c.limits = c.policyLimits() // it may be called outside the budget that it is written in
	}
	c.scoped(check)
	c.frame, c.loop, c.limits = f.parent, loop, limits
	c.Captures[node] = f.captures
	return f
}

func (c *checker) scoped(check func()) {
	mark := len(c.bound)
	check()
	for _, s := range c.bound[mark:] {
		stack := c.locals[s.Name]
		c.locals[s.Name] = stack[:len(stack)-1]
		if !s.read && !strings.HasPrefix(s.Name, "_") {
			c.file.Warn(s.at, fmt.Sprintf("unused binding %q", s.Name), "remove it, or start its name with _")
		}
	}
	c.bound = c.bound[:mark]
}

// bind declares a local. What was only inferred is dropped if the name is assigned anywhere in the procedure.
func (c *checker) bind(name *ast.Ident, f facts, annotated bool) *Symbol {
	if !annotated && c.proc != nil && c.proc.Decl.Assigned[name.Name] {
		f = dynamic
	}
	s := &Symbol{Kind: Local, Name: name.Name, at: name.Span, facts: f, frame: c.frame, annotated: annotated, read: true}
	if c.locals == nil {
		c.locals = map[string][]*Symbol{}
	}
	c.locals[s.Name] = append(c.locals[s.Name], s)
	c.bound = append(c.bound, s)
	c.Symbols[name] = s
	return s
}

// capture carries a local into each frame between its own and the current one.
func (c *checker) capture(s *Symbol, shared bool) {
	for f := c.frame; f != s.frame; f = f.parent {
		s.Captured, shared = true, shared || f.isLambda
		i, ok := f.captured[s]
		if !ok {
			i = len(f.captures)
			f.captured[s], f.captures = i, append(f.captures, Capture{Symbol: s})
		}
		f.captures[i].Shared = f.captures[i].Shared || shared
	}
}

var unknown = &Symbol{Kind: unresolved, facts: dynamic}

func (c *checker) findDeclared(name string) *Symbol {
	return cmp.Or(c.agent.names.values[name], c.mod.names.values[name])
}

func (c *checker) findVariant(name string) *Symbol {
	return cmp.Or(c.agent.names.variants[name], c.mod.names.variants[name])
}

// find looks a name up: locals first, then the program's names, then packs and builtins.
func (c *checker) find(name string) *Symbol {
	if stack := c.locals[name]; len(stack) > 0 {
		return stack[len(stack)-1]
	}
	if name == "recall" {
		return builtins[name]
	}
	if s := cmp.Or(c.findDeclared(name), c.findVariant(name), c.findType(name), c.agent.packTools[name], builtins[name]); s != nil {
		return s
	}
	for i, r := range name {
		if r == '_' && i < len(name)-1 && len(c.agent.mcp) > 0 && c.agent.mcp[name[:i]] {
			return &Symbol{Kind: MCPTool, Name: name, facts: dynamic}
		}
	}
	return nil
}

func (c *checker) undefined(id *ast.Ident) *Symbol {
	c.noteVisible(id)
	hint := ""
	for _, pack := range c.opts.Packs {
		if slices.ContainsFunc(pack.Tools, func(t ir.Tool) bool { return t.Name == id.Name }) {
			if c.agent.unknownPack {
				return unknown
			}
			hint = fmt.Sprintf("add `use %s` to the agent", pack.Name)
		}
	}
	if id.Name == "attempts" {
		hint = "attempts exists only in the `until` of a retry"
	}
	if usage, isWait := waitUsage[id.Name]; isWait && hint == "" {
		hint = usage
	}
	if hint == "" {
		hint = cmp.Or(foreignNames[id.Name], c.suggest(id.Name, c.visibleNames))
	}
	c.hintf(id, hint, "undefined name %q", id.Name)
	return unknown
}

func (c *checker) visibleNames() []string {
	names := append(keys(builtins), "true", "false", "null")
	for _, s := range c.bound {
		names = append(names, s.Name)
	}
	for _, n := range []*namespace{c.agent.names, c.mod.names} {
		names = slices.Concat(names, keys(n.values), keys(n.variants), keys(n.types))
	}
	return append(names, keys(c.agent.packTools)...)
}

// maxDots is the length of the longest dotted name, lib.Enum.variant.
const maxDots = 2

// resolve returns what e stands for if it is a name or a dotted name, and otherwise nil.
func (c *checker) resolve(e ast.Expr) *Symbol { return c.resolveDots(e, maxDots) }

func (c *checker) resolveDots(e ast.Expr, dots int) *Symbol {
	switch e.(type) {
	case *ast.Ident, *ast.Self, *ast.Member:
	default:
		return nil
	}
	if s := c.Symbols[e]; s != nil {
		return s
	}
	var s *Symbol
	switch e := e.(type) {
	case *ast.Ident:
		s = c.find(e.Name)
		if s == nil {
			s = c.undefined(e)
		}
	case *ast.Self:
		s = &Symbol{Kind: AllState, Name: "state", facts: dynamic}
	case *ast.Member:
		if dots > 0 {
			if owner := c.resolveDots(e.X, dots-1); owner != nil {
				s = c.memberOf(owner, e.Name)
			}
		}
	}
	if s != nil {
		c.Symbols[e] = s
	}
	return s
}

// memberOf returns nil if owner is a value, whose members are found when the program runs.
func (c *checker) memberOf(owner *Symbol, id *ast.Ident) *Symbol {
	switch owner.Kind {
	case unresolved:
		return unknown
	case module:
		return c.imported(owner, id)
	case namespaceOfBuiltins:
		return c.builtinMember(owner.Name, id)
	case server:
		return &Symbol{Kind: MCPTool, Name: owner.Name + "_" + id.Name, facts: dynamic}
	case enum:
		if v := owner.byName[id.Name]; v != nil {
			return v
		}
		c.unknownVariant(owner, id)
		return unknown
	case AllState:
		if s := c.agent.names.values[id.Name]; s != nil && (s.Kind == State || s.Kind == Procedure) {
			return s
		}
		c.hintf(id, c.suggest(id.Name, func() []string { return keys(c.agent.names.values) }), "unknown state field %q", id.Name)
		return unknown
	}
	return nil
}

func (c *checker) unknownVariant(def *Symbol, id *ast.Ident) {
	c.hintf(id, c.suggest(id.Name, func() []string { return keys(def.byName) }), "unknown variant %q of %s", id.Name, def.Name)
}

// namespaces returns what an import exposes: the file's names and its first agent's.
func (m *Module) namespaces() []*namespace {
	if len(m.Agents) == 0 {
		return []*namespace{m.names}
	}
	return []*namespace{m.Agents[0].names, m.names}
}

func (c *checker) imported(lib *Symbol, id *ast.Ident) *Symbol {
	for _, n := range lib.module.namespaces() {
		s := cmp.Or(n.types[id.Name], n.values[id.Name], n.variants[id.Name])
		switch {
		case s == nil:
		case s.Kind == record, s.Kind == enum, s.Kind == Variant, s.Kind == Constant, s.Kind == Procedure && s.Proc.Func.Kind != ir.FuncTool:
			return s
		default:
			c.hintf(id, "an import gives fns, types, enums, constants and skills", "%s.%s is private to its file", lib.Name, id.Name)
			return unknown
		}
	}
	hint := c.suggest(id.Name, func() (names []string) {
		for _, n := range lib.module.namespaces() {
			names = slices.Concat(names, keys(n.values), keys(n.types))
		}
		return names
	})
	c.hintf(id, hint, "undefined name %q in the import %s", id.Name, lib.Name)
	return unknown
}
