package checker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

// Types that are inferred but cannot be written.
const (
	typeFunction ir.TypeKind = "function"
	typeFuture   ir.TypeKind = "future"
	typeNever    ir.TypeKind = "never" // of a block that does not finish
)

// maxInferredDepth keeps `let b = [a]`, repeated, from making every comparison slow.
const maxInferredDepth = 16

// facts are what is known of a value before the program runs.
type facts struct {
	ir.Type
	secret bool    // it holds an env value
	mixed  bool    // its floats may be ints
	effect *effect // of calling it, or any function that it holds
	param  *Param  // it is this parameter's value, or a part of that
}

var (
	anyType = ir.Type{Kind: ir.TypeAny}
	dynamic = facts{Type: anyType}
)

func of(kind ir.TypeKind) facts { return facts{Type: typeOf(kind)} }

func typeOf(kind ir.TypeKind) ir.Type {
	if kind == ir.TypeList || kind == ir.TypeMap {
		return holding(kind, anyType)
	}
	return ir.Type{Kind: kind}
}

func holding(kind ir.TypeKind, elem ir.Type) ir.Type {
	depth := 0
	for t := &elem; t != nil; t = t.Elem {
		depth++
	}
	if depth > maxInferredDepth {
		elem = anyType
	}
	return ir.Type{Kind: kind, Elem: &elem}
}

func isDynamic(t ir.Type) bool {
	return t.Kind == ir.TypeAny || t.Kind == ir.TypeJSON || t.Kind == typeNever
}

func isNumber(t ir.Type) bool { return t.Kind == ir.TypeInt || t.Kind == ir.TypeFloat }

// fits reports whether got may stand for want. Only a strict fit refuses a T? for a T.
func fits(got, want ir.Type, strict bool) bool {
	switch {
	case isDynamic(got) || isDynamic(want):
		return true
	case got.Kind == ir.TypeNull:
		return want.Optional || want.Kind == ir.TypeNull
	case got.Optional && !want.Optional && strict:
		return false
	case got.Kind == want.Kind:
		return got.Def == want.Def && (got.Elem == nil || fits(*got.Elem, *want.Elem, strict))
	}
	switch [2]ir.TypeKind{got.Kind, want.Kind} {
	case [2]ir.TypeKind{ir.TypeInt, ir.TypeFloat}, [2]ir.TypeKind{ir.TypeStr, ir.TypeBytes},
		[2]ir.TypeKind{ir.TypeMap, ir.TypeRecord}, [2]ir.TypeKind{ir.TypeRecord, ir.TypeMap}:
		return true
	}
	return false
}

// join returns a type that covers a and b.
func join(a, b ir.Type) ir.Type {
	optional := a.Optional || b.Optional
	switch {
	case a.Kind == typeNever:
		return b
	case b.Kind == typeNever:
		return a
	case isDynamic(a) || isDynamic(b):
		return anyType
	case a.Kind == b.Kind && a.Def == b.Def:
		if a.Elem != nil {
			a = holding(a.Kind, join(*a.Elem, *b.Elem))
		}
	case a.Kind == ir.TypeNull:
		a, optional = b, true
	case b.Kind == ir.TypeNull:
		optional = true
	case isNumber(a) && isNumber(b):
		a.Kind = ir.TypeFloat
	default:
		return anyType
	}
	a.Optional = optional
	return a
}

// either describes a value that is a or b.
func either(a, b facts) facts {
	f := facts{Type: join(a.Type, b.Type), secret: a.secret || b.secret, effect: a.effect, param: cmp.Or(a.param, b.param)}
	f.mixed = a.mixed || b.mixed || isNumber(a.Type) && isNumber(b.Type) && a.Kind != b.Kind
	if b.effect != nil && (a.effect == nil || b.effect.level > a.effect.level) {
		f.effect = b.effect
	}
	return f
}

// alongside describes any one item of a collection that has a and b. Only an effect that all its functions have is sure.
func alongside(a, b facts) facts {
	f := either(a, b)
	if a.effect != nil && b.effect != nil && a.effect.level != b.effect.level {
		f.effect = a.effect
		if b.effect.level < a.effect.level {
			f.effect = b.effect
		}
	}
	return f
}

// part describes an item or a field, of type t, of the value that f describes.
func (f facts) part(t ir.Type) facts {
	if f.mixed && t.Kind == ir.TypeFloat {
		t = anyType
	}
	return facts{Type: t, mixed: f.mixed, effect: f.effect, param: f.param}
}

func (c *checker) typeName(t ir.Type) string {
	name := string(t.Kind)
	switch t.Kind {
	case ir.TypeList, typeFuture:
		name += "<" + c.typeName(*t.Elem) + ">"
	case ir.TypeMap:
		name += "<str, " + c.typeName(*t.Elem) + ">"
	case ir.TypeRecord, ir.TypeEnum:
		name = c.defs[t.Def].Name
	case typeNever:
		name = "any"
	}
	if t.Optional {
		name += "?"
	}
	return name
}

// require reports a value that cannot be what is wanted. The subject is formatted only then.
func (c *checker) require(at ast.Node, got, want ir.Type, subject string, args ...any) {
	if !fits(got, want, false) {
		c.errorf(at, "%s must be %s, not %s", fmt.Sprintf(subject, args...), c.typeName(want), c.typeName(got))
	}
}

var (
	builtinTypes = []string{"any", "bool", "bytes", "duration", "float", "int", "json", "list", "map", "money", "null", "str", "time"}
	foreignTypes = map[string]string{
		"string": "str", "text": "str", "integer": "int", "number": "float", "double": "float",
		"boolean": "bool", "array": "list", "dict": "map", "object": "map", "void": "null",
	}
)

// resolveType gives any for a type that is missing or wrong.
func (c *checker) resolveType(t *ast.Type) ir.Type {
	if t == nil {
		return anyType
	}
	args := make([]ir.Type, len(t.Args))
	for i, arg := range t.Args {
		args[i] = c.resolveType(arg)
	}
	name := t.Name.Name
	var result ir.Type
	if t.Module == nil && c.findType(name) == nil && slices.Contains(builtinTypes, name) {
		result = typeOf(ir.TypeKind(name))
	} else if def := c.namedType(t); def != nil {
		c.noteType(t, def)
		result = def.facts.Type
	} else {
		return anyType
	}
	switch {
	case len(args) == 0:
	case result.Kind == ir.TypeList && len(args) == 1, result.Kind == ir.TypeMap && len(args) == 2:
		result.Elem = &args[len(args)-1]
	case result.Kind == ir.TypeList:
		c.errorf(t, "list takes one type argument, as in list<str>")
	case result.Kind == ir.TypeMap:
		c.errorf(t, "map takes two type arguments, as in map<str, int>")
	default:
		c.errorf(t, "%s takes no type arguments", name)
	}
	result.Optional = t.Optional
	return result
}

func (c *checker) findType(name string) *Symbol {
	return cmp.Or(c.agent.names.types[name], c.mod.names.types[name])
}

// namedType finds a record or an enum, or reports that there is none.
func (c *checker) namedType(t *ast.Type) *Symbol {
	name := t.Name.Name
	if t.Module != nil {
		lib := c.findDeclared(t.Module.Name)
		if lib == nil || lib.Kind != module && lib.Kind != unresolved {
			c.errorf(t, "unknown type %s.%s: %q is not an import", t.Module.Name, name, t.Module.Name)
		} else if lib.Kind == module {
			def := c.imported(lib, t.Name)
			if def.Kind == record || def.Kind == enum {
				return def
			}
			if def.Kind != unresolved {
				c.errorf(t, "%s.%s is not a type", lib.Name, name)
			}
		}
		return nil
	}
	if def := c.findType(name); def != nil {
		return def
	}
	if name == ir.FileTypeName {
		return c.builtinFile()
	}
	hint := c.suggest(name, func() []string {
		return slices.Concat(builtinTypes, keys(c.agent.names.types), keys(c.mod.names.types))
	})
	if ours, ok := foreignTypes[strings.ToLower(name)]; ok {
		hint = fmt.Sprintf("did you mean %q?", ours)
	}
	c.hintf(t.Name, hint, "unknown type %q", name)
	return nil
}

// binaryType infers an operator's result. Wrong operands are left to throw when they run.
func binaryType(op token.Kind, a, b ir.Type) ir.Type {
	switch op {
	case token.Eq, token.NotEq, token.Less, token.LessEq, token.Greater, token.GreaterEq:
		return typeOf(ir.TypeBool)
	case token.Range, token.RangeEq:
		return holding(ir.TypeList, typeOf(ir.TypeInt))
	case token.And:
		return join(a, b)
	case token.Or, token.Coalesce:
		if a.Kind == ir.TypeNull {
			return b
		}
		a.Optional = false
		return join(a, b)
	}
	a.Optional, b.Optional = false, false
	additive := op == token.Plus || op == token.Minus
	switch {
	case a.Kind == ir.TypeTime && b.Kind == ir.TypeTime:
		return typeOf(ir.TypeDuration)
	case a.Kind == ir.TypeTime && b.Kind == ir.TypeDuration, a.Kind == ir.TypeDuration && isNumber(b) && !additive:
		return a
	case isNumber(a) && isNumber(b) && op == token.Slash:
		return typeOf(ir.TypeFloat)
	case isNumber(a) && isNumber(b), a.Kind == b.Kind && additive:
		return join(a, b)
	case a.Kind == ir.TypeMoney && isNumber(b) && !additive:
		return a
	}
	return anyType
}

// itemType is the type of what `for` yields.
func itemType(t ir.Type) ir.Type {
	switch t.Kind {
	case ir.TypeList:
		return *t.Elem
	case ir.TypeStr, ir.TypeMap:
		return typeOf(ir.TypeStr)
	}
	return anyType
}
