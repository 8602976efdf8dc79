package infer

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

var literalTypes = [token.Null + 1]*Type{
	token.Int: intType, token.Float: floatType, token.Duration: durationType, token.Money: moneyType,
	token.True: boolType, token.False: boolType, token.Null: nullType,
}

func (in *inferrer) expr(e ast.Expr) *Type { return in.note(e, in.typeOf(e)) }

func (in *inferrer) typeOf(e ast.Expr) *Type {
	switch e := e.(type) {
	case *ast.Ident:
		return in.read(in.info.Symbols[e])
	case *ast.Literal:
		if e.Kind == token.Int && e.Text == "0" {
			return zeroType
		}
		return literalTypes[e.Kind]
	case *ast.String:
		for _, hole := range e.Holes {
			in.output(hole)
		}
		return strType
	case *ast.List:
		return in.list(e, nil)
	case *ast.Map:
		return in.mapLiteral(e, nil)
	case *ast.Record:
		return in.record(e)
	case *ast.Unary:
		return in.unary(e)
	case *ast.Binary:
		return in.binary(e)
	case *ast.Member:
		return in.member(e)
	case *ast.Index:
		return in.narrowed(e, in.indexed(in.used(e.X, in.expr(e.X)), e))
	case *ast.Call:
		return in.narrowed(e, in.call(e))
	case *ast.Lambda:
		t, _ := in.lambda(e, nil)
		return t
	case *ast.Ask:
		return in.readAs(e, e.Prompt, e.With)
	case *ast.Wait:
		return in.readAs(e, e.Subject, e.With)
	case *ast.Parallel:
		return in.parallel(e)
	case *ast.Retry:
		return in.retry(e)
	}
	if t := in.handDown(e, nil); t != nil {
		return t
	}
	in.effects++
	return anyType
}

func (in *inferrer) read(s *checker.Symbol) *Type {
	switch {
	case s == nil:
		return anyType
	case s.Kind == checker.Local || s.Kind == checker.State:
		return in.current(in.variable(s))
	}
	return in.symbolType(s)
}

func (in *inferrer) list(e *ast.List, items *goal) *Type {
	item := nothing
	for _, x := range e.Items {
		item = join(item, in.value(x, items))
	}
	t := listOf(item)
	t.filled = len(e.Items) > 0
	return t
}

func (in *inferrer) mapLiteral(e *ast.Map, items *goal) *Type {
	keys, computed := &shape{origin: fromLiteral}, false
	for _, f := range e.Fields {
		name, plain := "", true
		if f.Name != nil {
			name = f.Name.Name
		} else {
			in.output(f.Key)
			name, plain = ast.Plain(f.Key)
		}
		computed = computed || !plain || keys.find(name) != nil
		keys.add(Field{name, in.value(f.Value, items)}, false)
	}
	t := shaped(ir.TypeMap, keys)
	if computed {
		t.shape = nil
	}
	return t
}

func (in *inferrer) record(e *ast.Record) *Type {
	t := anyType
	if def := in.info.Symbols[e.Type]; def != nil {
		t = in.declared(def.Type())
	}
	for _, f := range e.Fields {
		want := t.shape.find(f.Name.Name)
		if want == nil {
			in.expr(f.Value)
			continue
		}
		in.note(f.Name, want)
		got := in.value(f.Value, &goal{want: want, subject: "the field %q of %s", name: f.Name.Name, owner: t.shape.name})
		if want.Optional && !got.mayBeNull() {
			t = t.withPresent(f.Name.Name, true)
		}
	}
	return t
}

var optionTypes = map[string]*Type{
	"temperature": floatType, "max_tokens": intType, "max_steps": intType, "steps": intType, "tool_calls": intType,
	"on_limit": strType, "timeout": durationType, "model": strType, "effort": strType, "files": basic(ir.TypeList),
}

// options visits a with clause or the limits of a budget.
func (in *inferrer) options(fields []*ast.Field) {
	for _, f := range fields {
		if f.Name != nil && optionTypes[f.Name.Name] != nil {
			in.value(f.Value, wanting(optionTypes[f.Name.Name].orNull(), f.Name.Name))
		} else if f.Name != nil && f.Name.Name == "context" {
			in.output(f.Value)
		} else {
			in.expr(f.Value)
		}
	}
}

// readAs visits gen, delegate, ask or receive.
func (in *inferrer) readAs(e, subject ast.Expr, with []*ast.Field) *Type {
	in.effects++
	in.output(subject)
	in.options(with)
	if written, ok := in.info.GenTypes[e]; ok {
		return in.declared(written)
	}
	return strType
}

// nested visits the body of a lambda or a task, which may run any number of times.
func (in *inferrer) nested(visit func()) {
	outer, mark, writes, wasDead := in.frame, len(in.trail), len(in.writes), in.dead
	in.loop, in.repeats = nil, true
	in.lambdas++
	visit()
	in.undo(mark)
	in.mayHaveWritten(writes, true)
	in.frame, in.dead = outer, wasDead
}

// lambda visits a function. If a method calls it at once, given has the types of the arguments.
// It also gives what the function's holding would show.
func (in *inferrer) lambda(e *ast.Lambda, given []*Type) (t *Type, o outcome) {
	params, result := &shape{}, nothing
	in.nested(func() {
		if given == nil {
			in.kept = in.lambdas
		}
		for i, param := range e.Params {
			got := anyType
			if i < len(given) {
				got = given[i]
			}
			if param.Type == nil {
				in.bind(param.Name, got)
			} else {
				got = in.bindDeclared(param.Name, got).declared
			}
			if got.size > 0 && param.Type == nil {
				got = anyType // the type of a function must stay small
			}
			params.add(Field{param.Name.Name, got}, true)
		}
		body := e.Body
		if block, ok := body.(*ast.Block); ok && len(block.Stmts) == 1 {
			body = block.Stmts[0]
		}
		result, o = in.test(body)
	})
	t = holding(KindFunction, result)
	t.shape = params
	return in.note(e, t), o
}

// started visits the code of a spawn or of a parallel branch.
func (in *inferrer) started(e ast.Expr) *Type {
	in.effects++
	result := nothing
	in.nested(func() {
		in.task = &result
		if t := in.expr(e); !in.dead {
			result = join(result, t)
		}
	})
	return result
}

func (in *inferrer) parallel(e *ast.Parallel) *Type {
	results := &shape{origin: fromResult}
	for _, b := range e.Branches {
		results.add(Field{b.Name.Name, in.note(b.Name, in.started(b.Value))}, false)
	}
	return shaped(ir.TypeRecord, results)
}

func (in *inferrer) retry(e *ast.Retry) *Type {
	in.effects++
	in.value(e.Count, wanting(countType, "the count of a retry"))
	repeats := in.repeats
	in.repeats = true
	t := in.value(e.Body, nil)
	in.bind(e.Until, intType)
	for _, p := range e.Until.Params {
		in.bind(p.Name, t)
	}
	o := in.condition(e.Until.Body)
	in.repeats = repeats
	if len(e.Until.Params) == 0 {
		return t
	}
	return in.passing(t, e.Until.Params[0].Name, o)
}
