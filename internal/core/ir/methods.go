package ir

import (
	"strings"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// Method is the signature of a built-in method, which the checker and the machine share.
type Method struct {
	Params   []string
	Takes    []TypeKind // the type of each of Params, or TypeAny
	Required int
	Result   TypeKind // TypeAny where it depends on the receiver or the arguments
	Elem     TypeKind // of a list that it gives, or "" where that depends on them
	Optional bool     // it may give null
	Doc      string   // one line, for an editor
	// Rule is the one that brought the method. To a run without it, there is no such method.
	Rule rules.Rule
	// later counts the last of Params, which rules.Library gave to a method that was there before.
	later int
}

// CallsBack reports whether the method takes a function, which it calls on each item.
func (m Method) CallsBack() bool { return len(m.Params) > 0 && m.Params[0] == "f" }

// method describes one that every version has. A parameter is written as "name" or "name: type".
func method(doc string, result TypeKind, required int, params ...string) Method {
	m := Method{Required: required, Result: result, Doc: doc}
	for _, param := range params {
		name, kind, typed := strings.Cut(param, ": ")
		if !typed {
			kind = string(TypeAny)
		}
		m.Params = append(m.Params, name)
		m.Takes = append(m.Takes, TypeKind(kind))
	}
	return m
}

// library describes a method that rules.Library brought.
func library(doc string, result TypeKind, required int, params ...string) Method {
	m := method(doc, result, required, params...)
	m.Rule = rules.Library
	return m
}

// gaining adds an optional parameter that rules.Library brought.
func (m Method) gaining(param string) Method {
	m.Params = append(m.Params, param)
	m.Takes = append(m.Takes, TypeAny)
	m.later++
	return m
}

// BeforeLibrary gives the signature that a run without rules.Library knows.
func (m Method) BeforeLibrary() Method {
	kept := len(m.Params) - m.later
	m.Params, m.Takes, m.later = m.Params[:kept], m.Takes[:kept], 0
	return m
}

func (m Method) of(elem TypeKind) Method {
	m.Elem = elem
	return m
}

func (m Method) orNull() Method {
	m.Optional = true
	return m
}

var (
	toJSON  = library("The value as JSON text.", TypeStr, 0)
	lesser  = library("The lesser of this and the other.", TypeAny, 1, "other")
	greater = library("The greater of this and the other.", TypeAny, 1, "other")
)

// Methods has the methods of each kind of value. A range has a list's, a record a map's, and a secret only reveal.
var Methods = map[value.Kind]map[string]Method{
	value.KindStr:     strMethods,
	value.KindList:    listMethods,
	value.KindMap:     mapMethods,
	value.KindInt:     numberMethods(TypeInt, TypeInt, TypeInt, TypeInt),
	value.KindFloat:   numberMethods(TypeFloat, TypeAny, TypeInt, TypeInt),
	value.KindMoney:   numberMethods(TypeMoney, TypeMoney, TypeMoney, TypeAny),
	value.KindNull:    {"to_json": toJSON},
	value.KindBool:    {"to_json": toJSON},
	value.KindVariant: {"to_json": toJSON},
	value.KindDuration: {
		"abs":     library("The duration without its sign.", TypeDuration, 0),
		"min":     lesser,
		"max":     greater,
		"to_json": toJSON,
	},
	value.KindTime: {
		"format":  library(`The time as text, by a format such as "%Y-%m-%d %H:%M", in a zone or UTC.`, TypeStr, 0, "format: str", "zone: str"),
		"parts":   library("Its year, month, day, hour, minute, second, millisecond, weekday and offset, in a zone or UTC.", TypeMap, 0, "zone: str"),
		"min":     lesser,
		"max":     greater,
		"to_json": toJSON,
	},
}

func numberMethods(self, rounded, whole, quotient TypeKind) map[string]Method {
	return map[string]Method{
		"to_int":   library("The whole part, as an int.", TypeInt, 0),
		"to_float": library("The amount as a float.", TypeFloat, 0),
		"to_money": library("The amount as money.", TypeMoney, 0),
		"round":    library("Rounded to that many decimals, or to a whole number; a half goes away from zero.", rounded, 0, "digits: int"),
		"floor":    library("Rounded down to a whole number.", whole, 0),
		"ceil":     library("Rounded up to a whole number.", whole, 0),
		"abs":      library("The amount without its sign.", self, 0),
		"div":      library("Divided by n and rounded down: to an int, or for a share of money to a cent.", quotient, 1, "n"),
		"fixed":    library("As text with just that many decimals.", TypeStr, 1, "digits: int"),
		"min":      lesser,
		"max":      greater,
		"to_json":  toJSON,
	}
}

var strMethods = map[string]Method{
	"length":      method("How many characters it has.", TypeInt, 0),
	"contains":    method("Whether the text occurs in it.", TypeBool, 1, "text: str"),
	"lower":       method("In lower case.", TypeStr, 0),
	"lowercase":   method("Another spelling of lower.", TypeStr, 0),
	"upper":       method("In upper case.", TypeStr, 0),
	"uppercase":   method("Another spelling of upper.", TypeStr, 0),
	"trim":        method("Without white space at either end.", TypeStr, 0),
	"strip":       method("Another spelling of trim.", TypeStr, 0),
	"split":       method("The pieces between each sep, or between white space.", TypeList, 0, "sep: str").of(TypeStr),
	"replace":     method("With new in place of each old.", TypeStr, 2, "old: str", "new: str"),
	"starts_with": method("Whether it starts with the text.", TypeBool, 1, "text: str"),
	"startswith":  method("Another spelling of starts_with.", TypeBool, 1, "text: str"),
	"ends_with":   method("Whether it ends with the text.", TypeBool, 1, "text: str"),
	"endswith":    method("Another spelling of ends_with.", TypeBool, 1, "text: str"),
	"substring":   method("The characters from start up to end; a negative one counts from the back.", TypeStr, 1, "start: int", "end: int"),
	"basename":    method("What follows the last slash.", TypeStr, 0),
	"to_int":      method("The int that it spells.", TypeInt, 0),
	"to_float":    method("The number that it spells.", TypeFloat, 0),
	"parse_json":  method("The value that it spells as JSON.", TypeJSON, 0),
	"lines":       method("Its lines, without their ends.", TypeList, 0).of(TypeStr),
	"reveal":      method("A secret's text, which is then recorded in history.", TypeStr, 0),

	"index_of":    library("Where the text first occurs, or -1.", TypeInt, 1, "text: str"),
	"pad_start":   library("Filled at its start to a width, with spaces or one other character.", TypeStr, 1, "width: int", "fill: str"),
	"pad_end":     library("Filled at its end to a width, with spaces or one other character.", TypeStr, 1, "width: int", "fill: str"),
	"matches":     library("Whether the RE2 pattern matches any part of it.", TypeBool, 1, "pattern: str"),
	"find":        library("The pattern's first match, or a group of that by number or name; null if there is none.", TypeStr, 1, "pattern: str", "group").orNull(),
	"find_all":    library("Each match of the pattern, or a group of each by number or name.", TypeList, 1, "pattern: str", "group").of(TypeStr),
	"captures":    library("For each match of the pattern, a map of its groups by number and by name.", TypeList, 1, "pattern: str").of(TypeMap),
	"replace_all": library("With new in place of each match of the pattern; $1 and ${name} stand for groups.", TypeStr, 2, "pattern: str", "new: str"),
	"parse_csv":   library("Its rows, as maps by the header's names, or with header: false as lists.", TypeList, 0, "header: bool", "separator: str", "skip: int"),
	"parse_time":  library("The time that it spells; one with no offset is read in the zone, or UTC.", TypeTime, 0, "format: str", "zone: str"),
	"to_money":    library(`The money that it spells, such as "$1,234.50"; decimal is "." or ",".`, TypeMoney, 0, "decimal: str"),
	"sha256":      library("Its SHA-256 hash, in hexadecimal.", TypeStr, 0),
	"to_base64":   library("Encoded as base64.", TypeStr, 0),
	"from_base64": library("The text that it encodes as base64.", TypeStr, 0),
	"url_encode":  library("Percent-encoded, for a part of a URL.", TypeStr, 0),
	"url_decode":  library("The text that it percent-encodes; + is a space.", TypeStr, 0),
	"to_json":     toJSON,
}

var listMethods = map[string]Method{
	"length":   method("How many items it has.", TypeInt, 0),
	"contains": method("Whether any item equals this one.", TypeBool, 1, "item"),
	"join":     method("The text of its items, with sep between them.", TypeStr, 0, "sep: str"),
	"first":    method("The first item, or null.", TypeAny, 0).orNull(),
	"head":     method("Another spelling of first.", TypeAny, 0).orNull(),
	"last":     method("The last item, or null.", TypeAny, 0).orNull(),
	"tail":     method("Another spelling of last.", TypeAny, 0).orNull(),
	"reverse":  method("A new list, from last to first.", TypeList, 0),
	"reversed": method("Another spelling of reverse.", TypeList, 0),
	"map":      method("What f gives for each item; concurrency overlaps the calls.", TypeList, 1, "f", "concurrency: int"),
	"filter":   method("The items for which f is true.", TypeList, 1, "f"),
	"sort":     method("A new list, from least to greatest.", TypeList, 0),
	"sort_by":  method("A new list, in the order of what f gives; a list is several keys.", TypeList, 1, "f"),
	"sum":      method("Its numbers, money or durations added up, from a start such as $0 if one is given.", TypeAny, 0).gaining("start"),
	"slice":    method("The items from start up to end; a negative one counts from the back.", TypeList, 1, "start: int", "end: int"),
	"any":      method("Whether any item, or f of any, is true.", TypeBool, 0, "f"),
	"all":      method("Whether each item, or f of each, is true.", TypeBool, 0, "f"),

	"find":     library("The first item for which f is true, or null.", TypeAny, 1, "f").orNull(),
	"index_of": library("Where the item first occurs, or -1.", TypeInt, 1, "item"),
	"reduce":   library("One value, made by f(so_far, item) for each item, starting from initial.", TypeAny, 2, "f", "initial"),
	"flatten":  library("With the items of each inner list in its place.", TypeList, 0),
	"unique":   library("Without the items that equal an earlier one.", TypeList, 0),
	"group_by": library("A map from each key that f gives to the list of its items.", TypeMap, 1, "f"),
	"chunks":   library("Cut into lists of that size; the last may be shorter.", TypeList, 1, "size: int").of(TypeList),
	"zip":      library("Pairs of its items and the other's, as far as the shorter goes.", TypeList, 1, "other: list").of(TypeList),
	"min":      library("The least item, or the one for which f is least; null if it is empty.", TypeAny, 0, "f").orNull(),
	"max":      library("The greatest item, or the one for which f is greatest; null if it is empty.", TypeAny, 0, "f").orNull(),
	"to_csv":   library("Its maps or lists as CSV text, in which no text is a formula.", TypeStr, 0, "separator: str"),
	"to_json":  toJSON,
}

var mapMethods = map[string]Method{
	"length":   method("How many keys it has.", TypeInt, 0),
	"contains": method("Whether it has the key.", TypeBool, 1, "key"),
	"keys":     method("Its keys, in the order in which they were added.", TypeList, 0).of(TypeStr),
	"values":   method("Its values, in the order of their keys.", TypeList, 0),
	"get":      method("The key's value, or else the default.", TypeAny, 1, "key", "default"),
	"remove":   method("A new map, without the key.", TypeMap, 1, "key"),

	"entries": library("A list of { key, value }, one for each key.", TypeList, 0).of(TypeMap),
	"merge":   library("A new map with the other's entries too, which win.", TypeMap, 1, "other: map"),
	"to_json": toJSON,
}
