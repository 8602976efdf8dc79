package checker

import (
	"cmp"
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

var literalTypes = map[token.Kind]ir.TypeKind{
	token.Int: ir.TypeInt, token.Float: ir.TypeFloat, token.Duration: ir.TypeDuration, token.Money: ir.TypeMoney,
	token.True: ir.TypeBool, token.False: ir.TypeBool, token.Null: ir.TypeNull,
}

func (c *checker) expr(e ast.Expr) facts {
	if s := c.resolve(e); s != nil {
		return c.read(e, s)
	}
	switch e := e.(type) {
	case *ast.Literal:
		if _, err := LiteralValue(e); err != nil {
			c.errorf(e, "%v", err)
		}
		return of(literalTypes[e.Kind])
	case *ast.String:
		return facts{Type: typeOf(ir.TypeStr), secret: c.all(e.Holes).secret}
	case *ast.List:
		return collection(ir.TypeList, c.all(e.Items))
	case *ast.Map:
		return c.mapLiteral(e)
	case *ast.Record:
		return c.recordLiteral(e)
	case *ast.Unary:
		return c.unary(e)
	case *ast.Binary:
		return c.binary(e)
	case *ast.Member:
		return c.field(c.expr(e.X), e)
	case *ast.Index:
		return c.index(c.expr(e.X), e)
	case *ast.Call:
		return c.call(e)
	case *ast.Lambda:
		return c.lambda(e)
	case *ast.Block:
		return c.block(e)
	case *ast.If:
		return c.ifChain(e)
	case *ast.Match:
		return c.match(e)
	case *ast.Ask:
		return c.ask(e)
	case *ast.Wait:
		return c.wait(e)
	case *ast.Parallel:
		return c.parallel(e)
	case *ast.Budget:
		return c.budget(e)
	case *ast.Retry:
		return c.retry(e)
	}
	panic(fmt.Sprintf("checker: unexpected %T", e))
}

// all checks each expression and describes a value that is any one of them.
func (c *checker) all(exprs []ast.Expr) facts {
	f := of(typeNever)
	for _, e := range exprs {
		f = alongside(f, c.expr(e))
	}
	return f
}

func collection(kind ir.TypeKind, item facts) facts {
	if item.Kind == typeNever {
		item.Type = anyType
	}
	item.Type = holding(kind, item.Type)
	return item
}

// read checks the use of a symbol as a value.
func (c *checker) read(at ast.Expr, s *Symbol) facts {
	switch s.Kind {
	case Local:
		s.read = true
		c.capture(s, false)
		return s.facts
	case record, enum:
		c.errorf(at, "%s is a type, not a value", s.Name)
		return dynamic
	case module, server, namespaceOfBuiltins:
		c.errorf(at, "%s is not a value; use one of its members, as %s.name", s.Name, s.Name)
		return dynamic
	case MCPTool:
		c.hintf(at, "wrap the call in a lambda", "the MCP tool %s can only be called", s.Name)
		return dynamic
	}
	e := c.use(at, s)
	if s.IsFunction() {
		return facts{Type: typeOf(typeFunction), effect: &e}
	}
	return s.facts
}

func (c *checker) use(at ast.Expr, s *Symbol) effect {
	if s.Kind == Builtin && s.Builtin == ir.BuiltinHTTP {
		c.agent.Config.ReadsOutside = true
	}
	if s.Kind == Procedure && c.proc != nil {
		c.proc.uses = append(c.proc.uses, s.Proc)
	}
	e := effectOf(s)
	c.perform(at, e)
	return e
}

func (c *checker) mapLiteral(e *ast.Map) facts {
	item := of(typeNever)
	for _, f := range e.Fields {
		if f.Key != nil {
			c.expr(f.Key)
		}
		item = alongside(item, c.expr(f.Value))
	}
	return collection(ir.TypeMap, item)
}

func (c *checker) recordLiteral(e *ast.Record) facts {
	def := c.namedType(e.Type)
	if def != nil && def.Kind != record {
		c.errorf(e.Type, "%s is an enum, not a record type", def.Name)
		def = nil
	}
	if def == nil {
		c.values(e.Fields)
		return dynamic
	}
	c.Symbols[e.Type] = def
	c.noteType(e.Type, def)
	seen := map[string]bool{}
	for _, f := range e.Fields {
		got := c.expr(f.Value)
		i, known := def.sig.index[f.Name.Name]
		switch {
		case !c.once(seen, f.Name, "field"):
		case !known:
			c.unknownField(def, f.Name)
		default:
			c.Positions[f] = i
			c.require(f.Value, got.Type, def.sig.params[i].Type, "the field %q of %s", f.Name.Name, def.Name)
		}
	}
	for _, p := range def.sig.params {
		if p.Required() && !seen[p.Name] {
			c.errorf(e.Type, "missing field %q in %s", p.Name, def.Name)
		}
	}
	return def.facts
}

func (c *checker) values(fields []*ast.Field) {
	for _, f := range fields {
		c.expr(f.Value)
	}
}

func (c *checker) unknownField(def *Symbol, id *ast.Ident) {
	c.hintf(id, c.suggest(id.Name, def.sig.names), "unknown field %q of %s", id.Name, def.Name)
}

func (c *checker) unary(e *ast.Unary) facts {
	if e.Op == token.Spawn {
		return facts{Type: holding(typeFuture, c.task(e, e.X).Type)}
	}
	x := c.expr(e.X)
	switch {
	case e.Op == token.Not:
		return of(ir.TypeBool)
	case e.Op == token.Await && x.Kind == typeFuture:
		return facts{Type: *x.Elem}
	case e.Op == token.Minus && (isNumber(x.Type) || x.Kind == ir.TypeMoney):
		return of(x.Kind)
	}
	return dynamic
}

func (c *checker) task(node ast.Node, e ast.Expr) (result facts) {
	c.inherit(&c.nested(node, false, func() { result = c.expr(e) }).effect)
	return result
}

func (c *checker) binary(e *ast.Binary) facts {
	x, y := c.expr(e.X), c.expr(e.Y)
	t := binaryType(e.Op, x.Type, y.Type)
	return facts{Type: t, secret: (x.secret || y.secret) && t.Kind != ir.TypeBool}
}

func (c *checker) field(x facts, e *ast.Member) facts {
	name := e.Name.Name
	switch x.Kind {
	case ir.TypeRecord:
		def := c.defs[x.Def]
		if i, ok := def.sig.index[name]; ok {
			return facts{Type: def.sig.params[i].Type}
		}
		if name != "length" {
			c.unknownField(def, e.Name)
		}
	case ir.TypeStr, ir.TypeList:
		if name == "length" {
			return of(ir.TypeInt)
		}
		hint := cmp.Or(MemberHint(name), c.file.Suggest(name, []string{"length"}))
		if _, ok := methodsOf(x.Type)[name]; ok {
			hint = fmt.Sprintf("call it: %s()", name)
		}
		c.hintf(e.Name, hint, "unknown field %q of %s", name, x.Kind)
	}
	return x.part(anyType)
}

func (c *checker) index(x facts, e *ast.Index) facts {
	c.expr(e.Key)
	switch x.Kind {
	case ir.TypeList, ir.TypeMap:
		return x.part(*x.Elem)
	case ir.TypeStr:
		return of(ir.TypeStr)
	}
	return x.part(anyType)
}

func (c *checker) lambda(e *ast.Lambda) facts {
	f := c.nested(e, true, func() {
		seen := map[string]bool{}
		for _, p := range e.Params {
			c.once(seen, p.Name, "parameter")
			c.bind(p.Name, c.walked[e].part(c.resolveType(p.Type)), p.Type != nil)
		}
		c.expr(e.Body)
	})
	return facts{Type: typeOf(typeFunction), effect: &f.effect}
}

func (c *checker) ifChain(e *ast.If) facts {
	f := of(typeNever)
	for _, b := range e.Branches {
		c.expr(b.Cond)
		f = either(f, c.block(b.Body))
	}
	if e.Else == nil {
		return dynamic
	}
	return either(f, c.block(e.Else))
}

func (c *checker) parallel(e *ast.Parallel) facts {
	seen := map[string]bool{}
	for _, b := range e.Branches {
		c.once(seen, b.Name, "parallel label")
		c.task(b.Name, b.Value)
	}
	return dynamic
}

// retry checks the condition as part of the enclosing code, which is how it is lowered.
func (c *checker) retry(e *ast.Retry) facts {
	c.requireLoosely(e.Count, c.expr(e.Count).Type, typeOf(ir.TypeInt), "the count of a retry")
	f := c.block(e.Body)
	if len(e.Until.Params) > 1 {
		c.errorf(e.Until, "the until condition takes one parameter, the block's value")
	}
	c.scoped(func() {
		c.Symbols[e.Until] = c.bind(&ast.Ident{Span: e.Span, Name: "attempts"}, of(ir.TypeInt), false)
		for _, p := range e.Until.Params {
			c.resolveType(p.Type)
			c.bind(p.Name, f, false)
		}
		c.expr(e.Until.Body)
	})
	return f
}
