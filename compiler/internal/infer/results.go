package infer

import (
	"cmp"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

// callbackArgs gives the types of what a method passes to its function.
func callbackArgs(c *methodCall) []*Type {
	if c.name.Name == "reduce" {
		soFar := anyType
		if initial := c.args[1]; initial != nil && !initial.mayBeNull() {
			soFar = growing(initial)
		}
		return []*Type{soFar, c.receiver.item()}
	}
	return []*Type{c.receiver.item()}
}

// methodResult sharpens the result that ir.Methods gives, or gives nil. It also checks the items that a method works on.
func (in *inferrer) methodResult(c *methodCall) *Type {
	switch c.receiver.Kind {
	case ir.TypeStr:
		return in.strResult(c)
	case ir.TypeList:
		return in.listResult(c)
	case ir.TypeMap, ir.TypeRecord:
		return in.mapResult(c)
	}
	return in.amountResult(c)
}

func (in *inferrer) strResult(c *methodCall) *Type {
	switch c.name.Name {
	case "split", "lines":
		return strList.withFilled(true)
	case "find":
		return in.searched(c, strType)
	case "parse_csv":
		if c.args[0] == nil { // with a header
			return listOf(csvRow)
		}
	}
	return nil
}

// searched is the result of find, which is trusted after a test by matches or any.
func (in *inferrer) searched(c *methodCall, t *Type) *Type {
	if p := in.placeOf(c.Callee, false, 0); p != nil && p.t != nil {
		return t
	}
	return t.orNull()
}

var timeParts = func() *Type {
	parts := &shape{origin: fromResult}
	for _, name := range []string{"year", "month", "day", "hour", "minute", "second", "millisecond", "weekday"} {
		parts.add(Field{name, intType}, false)
	}
	parts.add(Field{"offset", durationType}, false)
	return shaped(ir.TypeRecord, parts)
}()

// amountResult serves numbers, money, durations and times.
func (in *inferrer) amountResult(c *methodCall) *Type {
	switch c.name.Name {
	case "min", "max":
		return in.extreme(c.name, c.receiver, c.arg(0))
	case "parts":
		return timeParts
	case "abs":
		return c.receiver
	case "round":
		if c.receiver.Kind == ir.TypeFloat && c.args[0] == nil {
			return intType
		}
		return c.receiver
	case "div":
		divisor := c.arg(0).notNull()
		switch {
		case divisor.unknown():
		case divisor.isNumber() && c.receiver.Kind == ir.TypeMoney:
			return moneyType
		case divisor.isNumber() || divisor.Kind == c.receiver.Kind:
			return intType
		default:
			in.warn(c.name, "", "cannot divide %s by %s", c.receiver, divisor)
		}
	}
	return nil
}

// extreme gives the lesser or the greater of two values.
func (in *inferrer) extreme(name *ast.Ident, a, b *Type) *Type {
	if a.Optional || b.Optional || !ordered(a, b) {
		in.warn(name, "", "%s cannot order %s and %s", name.Name, a, b)
		return anyType
	}
	return join(a, b)
}

// found is the type of a lookup, which gives null when it finds nothing.
func found(in *Type) *Type {
	if in.filled {
		return in.item()
	}
	return in.item().orNull()
}

func (in *inferrer) listResult(c *methodCall) *Type {
	list, item := c.receiver, c.receiver.Elem
	switch c.name.Name {
	case "first", "head", "last", "tail":
		return found(list)
	case "reverse", "reversed", "slice", "unique":
		return list
	case "find":
		return in.searched(c, cmp.Or(c.passed, item))
	case "min", "max":
		in.sortable(c, cmp.Or(c.args[0], item))
		return found(list)
	case "reduce":
		if list.filled {
			return c.arg(0)
		}
		return oneOf(growing(c.arg(1)), c.arg(0))
	case "flatten":
		if item.Kind == ir.TypeList && !item.Optional {
			return listOf(item.Elem).withFilled(list.filled && item.filled)
		}
	case "group_by":
		return holding(ir.TypeMap, list.withFilled(true)).withFilled(list.filled)
	case "chunks":
		return listOf(list.withFilled(true)).withFilled(list.filled)
	case "zip":
		return listOf(listOf(pairedWith(item, c.arg(0).item())).withFilled(true))
	case "map":
		return listOf(c.arg(0)).withFilled(list.filled)
	case "filter":
		return listOf(cmp.Or(c.passed, item.notNull()))
	case "sort":
		in.sortable(c, item)
		return list
	case "sort_by":
		in.sortable(c, c.arg(0))
		return list
	case "sum":
		return in.sum(c, item)
	case "contains", "index_of":
		in.equatable(c.Call, item, c.arg(0))
	case "join", "to_json", "to_csv":
		if holdsFuture(item) {
			in.shown(c.Callee.(*ast.Member).X, true, list)
		}
	}
	return nil
}

// pairedWith covers both items of a pair. Only one of them may be null, and which is not followed.
func pairedWith(a, b *Type) *Type {
	if a.Optional != b.Optional {
		return anyType
	}
	return join(a, b)
}

func (in *inferrer) sortable(c *methodCall, key *Type) {
	switch {
	case holdsFuture(key):
		in.warn(c.name, awaitHint, "missing await: %s cannot order %s", c.name.Name, key)
	case key.Optional:
		in.warn(c.name, "give a fallback with ??", "%s cannot order %s, which may be null", c.name.Name, key)
	case !ordered(key, key):
		in.warn(c.name, "use sort_by, with a function that gives a number or text", "%s cannot order %s", c.name.Name, key)
	}
}

func (in *inferrer) sum(c *methodCall, item *Type) *Type {
	switch {
	case item.unknown():
	case holdsFuture(item):
		in.warn(c.name, awaitHint, "missing await: sum cannot add %s", item)
	case !isAmount(item):
		in.warn(c.name, "", "sum cannot add %s", item)
	case item.Optional:
		in.warn(c.name, "filter the nulls out first", "sum cannot add %s, which may be null", item)
	case c.args[0] == nil || c.args[0].mayBeNull():
		return item
	default:
		return in.arithmetic(c.name, token.Plus, c.args[0], item)
	}
	return anyType
}

func (in *inferrer) mapResult(c *methodCall) *Type {
	table := c.receiver
	switch c.name.Name {
	case "keys":
		return strList.withFilled(table.filled || table.Kind == ir.TypeRecord)
	case "values":
		return listOf(table.item()).withFilled(table.filled)
	case "remove":
		return holding(ir.TypeMap, table.item()).withFilled(table.filled)
	case "entries":
		entry := &shape{origin: fromResult, fields: []Field{{"key", strType}, {"value", table.item()}}}
		return listOf(shaped(ir.TypeRecord, entry)).withFilled(table.filled)
	case "merge":
		return holding(ir.TypeMap, join(table.item(), c.arg(0).item())).withFilled(true)
	case "get":
		if len(c.Args) > 0 {
			if t := in.knownField(table, plainText(c.Args[0].Value)); t != nil {
				return t
			}
		}
		if fallback := c.args[1]; fallback != nil {
			return join(table.item(), fallback)
		}
		return found(table)
	}
	return nil
}

func plainText(e ast.Expr) string {
	text, _ := ast.Plain(e)
	return text
}
