package ir

import (
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// Method is the signature of a built-in method, which the checker and the machine share.
type Method struct {
	Params   []string
	Required int
	Result   TypeKind // TypeAny where it depends on the receiver
	// Rule is the one that brought the method. To a run without it, there is no such method.
	Rule rules.Rule
}

// CallsBack reports whether the method takes a function, which it calls on each item.
func (m Method) CallsBack() bool { return len(m.Params) > 0 && m.Params[0] == "f" }

func method(result TypeKind, required int, params ...string) Method {
	return Method{Params: params, Required: required, Result: result}
}

// Methods has the methods of strings, lists and maps. A range has a list's, and a secret only reveal.
var Methods = map[value.Kind]map[string]Method{
	value.KindStr: {
		"length":      method(TypeInt, 0),
		"contains":    method(TypeBool, 1, "text"),
		"lower":       method(TypeStr, 0),
		"lowercase":   method(TypeStr, 0),
		"upper":       method(TypeStr, 0),
		"uppercase":   method(TypeStr, 0),
		"trim":        method(TypeStr, 0),
		"strip":       method(TypeStr, 0),
		"split":       method(TypeList, 0, "sep"),
		"replace":     method(TypeStr, 2, "old", "new"),
		"starts_with": method(TypeBool, 1, "text"),
		"startswith":  method(TypeBool, 1, "text"),
		"ends_with":   method(TypeBool, 1, "text"),
		"endswith":    method(TypeBool, 1, "text"),
		"substring":   method(TypeStr, 1, "start", "end"),
		"basename":    method(TypeStr, 0),
		"to_int":      method(TypeInt, 0),
		"to_float":    method(TypeFloat, 0),
		"parse_json":  method(TypeJSON, 0),
		"lines":       method(TypeList, 0),
		"reveal":      method(TypeStr, 0),
	},
	value.KindList: {
		"length":   method(TypeInt, 0),
		"contains": method(TypeBool, 1, "item"),
		"join":     method(TypeStr, 0, "sep"),
		"first":    method(TypeAny, 0),
		"head":     method(TypeAny, 0),
		"last":     method(TypeAny, 0),
		"tail":     method(TypeAny, 0),
		"reverse":  method(TypeList, 0),
		"reversed": method(TypeList, 0),
		"map":      method(TypeList, 1, "f", "concurrency"),
		"filter":   method(TypeList, 1, "f"),
		"sort":     method(TypeList, 0),
		"sort_by":  method(TypeList, 1, "f"),
		"sum":      method(TypeAny, 0),
		"slice":    method(TypeList, 1, "start", "end"),
		"any":      method(TypeBool, 0, "f"),
		"all":      method(TypeBool, 0, "f"),
	},
	value.KindMap: {
		"length":   method(TypeInt, 0),
		"contains": method(TypeBool, 1, "key"),
		"keys":     method(TypeList, 0),
		"values":   method(TypeList, 0),
		"get":      method(TypeAny, 1, "key", "default"),
		"remove":   method(TypeMap, 1, "key"),
	},
}
