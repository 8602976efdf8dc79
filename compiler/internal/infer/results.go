package infer

import (
	"cmp"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
)

// paramTypes has the type of a method's parameter, by its name in ir.Methods. Any other takes anything.
var paramTypes = map[string]*Type{
	"text": strType, "sep": strType, "old": strType, "new": strType,
	"start": floatType, "end": floatType, "concurrency": intType,
}

// callbackArgs gives the types of what a method passes to its function.
func callbackArgs(c *methodCall) []*Type {
	if c.name.Name == "reduce" {
		return []*Type{anyType, c.receiver.item()}
	}
	return []*Type{c.receiver.item()}
}

// methodResult sharpens the result that ir.Methods gives, or gives nil. It also checks the items that a method works on.
func (in *inferrer) methodResult(c *methodCall) *Type {
	switch c.receiver.Kind {
	case ir.TypeStr:
		return strResult(c)
	case ir.TypeList:
		return in.listResult(c)
	case ir.TypeMap, ir.TypeRecord:
		return in.mapResult(c)
	}
	return nil
}

func strResult(c *methodCall) *Type {
	switch c.name.Name {
	case "split", "lines":
		return strList.withFilled(true)
	}
	return nil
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
	case "reverse", "reversed", "slice":
		return list
	case "map":
		return listOf(cmp.Or(c.args[0], anyType)).withFilled(list.filled)
	case "filter":
		return listOf(cmp.Or(c.passed, item.notNull()))
	case "sort":
		in.sortable(c, item)
		return list
	case "sort_by":
		in.sortable(c, cmp.Or(c.args[0], anyType))
		return list
	case "sum":
		return in.sum(c, item)
	case "contains":
		in.equatable(c.Call, item, cmp.Or(c.args[0], anyType))
	case "join":
		if holdsFuture(item) {
			in.shown(c.Callee.(*ast.Member).X, true, list)
		}
	}
	return nil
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
	default:
		return item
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
