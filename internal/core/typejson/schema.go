// Package typejson carries values between Orchard's types and JSON: it writes a
// type's JSON Schema, validates arguments, and reads a model's reply as a type.
package typejson

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// inlineBudget bounds the named types written in place; further ones go through $ref.
const inlineBudget = 200

const (
	moneyPattern      = `^-?\$[0-9]+(\.[0-9]+)?$`
	plainMoneyPattern = `^-?\$?[0-9]+(\.[0-9]+)?$`
	durationPattern   = `^[0-9]+(ms|s|m|h|d)$`
	timePattern       = `^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:?[0-9]{2})?)?$`
)

// patternWords say what each of our own patterns stands for.
var patternWords = map[string]string{
	moneyPattern:      `money, such as "$12.50"`,
	plainMoneyPattern: `money, such as "$12.50" or 12.50`,
	durationPattern:   `a duration, such as "30m" (in ms, s, m, h or d)`,
	timePattern:       `a time, such as "2026-03-14" or "2026-03-14T09:30:00Z"`,
}

// OfType gives the schema that a model is asked to answer in.
func OfType(p *ir.Program, t ir.Type) json.RawMessage {
	w := writer{program: p}
	return w.document(w.typ(t))
}

// OfParams gives the schema of a procedure's arguments.
func OfParams(p *ir.Program, f *ir.Func) json.RawMessage {
	w := writer{program: p, positional: true}
	return w.document(w.object(f.Params))
}

// OfInput gives the schema of the arguments with which a person or a client starts a skill.
func OfInput(p *ir.Program, f *ir.Func) json.RawMessage { return ofInput(p, f, rules.Newest) }

func ofInput(p *ir.Program, f *ir.Func, version rules.Version) json.RawMessage {
	w := writer{program: p, positional: true, plainMoney: version.Has(rules.PlainAmounts)}
	return w.document(w.object(f.Params))
}

// OfResult gives the schema of a value as JSON prints it, which is how a run gives its result.
func OfResult(p *ir.Program, t ir.Type) json.RawMessage {
	w := writer{program: p, printed: true}
	return w.document(w.typ(t))
}

type node []value.Entry

func (n node) with(key string, v value.Value) node { return append(n, value.Entry{Key: key, Value: v}) }
func (n node) value() value.Value                  { return value.Map(n...) }
func typed(name string) node                       { return node{}.with("type", value.Str(name)) }

func anyOf(choices ...value.Value) node { return node{}.with("anyOf", value.List(choices)) }

type writer struct {
	program    *ir.Program
	positional bool // also accept a payload as a list, the way a variant prints
	plainMoney bool // also accept money as a number, or without its $
	printed    bool // money is only a number, and a payload only a list
	open       []int
	referred   []int
	inlined    int
}

func (w *writer) document(root node) json.RawMessage {
	var defs node
	for i := 0; i < len(w.referred); i++ { // grows as definitions refer to others
		defs = defs.with(w.defName(w.referred[i]), w.definition(w.referred[i]).value())
	}
	if defs != nil {
		root = root.with("$defs", defs.value())
	}
	text, _ := value.OrderedJSON(root.value()) // far below the size limit, as the source is
	return text
}

// defName tells apart types of one name from different files.
func (w *writer) defName(def int) string {
	name := w.program.Types[def].Name
	if slices.ContainsFunc(w.program.Types[:def], func(t ir.TypeDef) bool { return t.Name == name }) {
		return fmt.Sprintf("%s_%d", name, def)
	}
	return name
}

func (w *writer) typ(t ir.Type) node {
	if t.Kind == ir.TypeAny || t.Kind == ir.TypeJSON {
		return node{}
	}
	if t.Optional {
		t.Optional = false
		return anyOf(w.typ(t).value(), typed("null").value())
	}
	switch t.Kind {
	case ir.TypeNull:
		return typed("null")
	case ir.TypeBool:
		return typed("boolean")
	case ir.TypeInt:
		return typed("integer")
	case ir.TypeFloat:
		return typed("number")
	case ir.TypeMoney:
		if w.printed {
			return typed("number").described("An amount in dollars")
		}
		if w.plainMoney {
			return node{}.with("type", value.Strs([]string{"string", "number"})).with("pattern", value.Str(plainMoneyPattern))
		}
		return patterned(moneyPattern, "An amount of money, such as $12.50", "$0.00")
	case ir.TypeDuration:
		if w.printed { // It may be negative.
			return typed("string").described("A duration, such as 30m")
		}
		return patterned(durationPattern, "A duration, such as 30m", "0s")
	case ir.TypeTime:
		return patterned(timePattern, "A time in ISO 8601, such as 2026-03-14T09:30:00+01:00, or a date, such as 2026-03-14", "1970-01-01T00:00:00Z")
	case ir.TypeList:
		return typed("array").with("items", w.typ(*t.Elem).value())
	case ir.TypeMap:
		return typed("object").with("additionalProperties", w.typ(*t.Elem).value())
	case ir.TypeRecord, ir.TypeEnum:
		return w.named(t.Def)
	}
	return typed("string")
}

func patterned(pattern, description, example string) node {
	return typed("string").with("pattern", value.Str(pattern)).
		with("description", value.Str(description)).with("examples", value.Strs([]string{example}))
}

func (w *writer) named(def int) node {
	if w.inlined < inlineBudget && !slices.Contains(w.open, def) {
		w.inlined++
		return w.definition(def)
	}
	if !slices.Contains(w.referred, def) {
		w.referred = append(w.referred, def)
	}
	return node{}.with("$ref", value.Str("#/$defs/"+w.defName(def)))
}

func (w *writer) definition(def int) node {
	w.open = append(w.open, def)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	declared := w.program.Types[def]
	if declared.Variants == nil {
		return w.object(declared.Fields)
	}
	var bare []string
	var choices []value.Value
	for _, variant := range declared.Variants {
		if len(variant.Payload) == 0 {
			bare = append(bare, variant.Name)
			continue
		}
		choices = append(choices, closed(node{}.with(variant.Name, w.payload(variant.Payload).value()), []string{variant.Name}).value())
	}
	names := typed("string").with("enum", value.Strs(bare))
	switch {
	case choices == nil:
		return names
	case bare == nil:
		return anyOf(choices...)
	case len(declared.Variants[0].Payload) > 0:
		return anyOf(append(choices, names.value())...)
	}
	return anyOf(slices.Insert(choices, 0, names.value())...)
}

func (w *writer) payload(fields []ir.Field) node {
	if !w.positional && !w.printed {
		return w.object(fields)
	}
	count := value.Int(int64(len(fields)))
	// Coerce checks the items of the list form.
	inOrder := typed("array").with("items", value.Map()).with("minItems", count).with("maxItems", count)
	if w.printed {
		return inOrder
	}
	return anyOf(w.object(fields).value(), inOrder.value())
}

func (w *writer) object(fields []ir.Field) node {
	var properties node
	var required []string
	for _, f := range fields {
		property := w.typ(f.Type).described(f.Description)
		if f.Required() {
			required = append(required, f.Name)
		} else if f.HasDefault && !f.Default.HasSecret() && !w.printed {
			property = property.with("default", Wire(f.Default))
		}
		properties = properties.with(f.Name, property.value())
	}
	return closed(properties, required)
}

func closed(properties node, required []string) node {
	return typed("object").with("properties", properties.value()).
		with("required", value.Strs(required)).with("additionalProperties", value.Bool(false))
}

// Wire gives v as its type's schema describes it, which differs from how it prints only for money.
func Wire(v value.Value) value.Value {
	switch v.Kind() {
	case value.KindMoney:
		return value.Str(v.String())
	case value.KindList, value.KindVariant:
		items := slices.Clone(v.Items())
		for i := range items {
			items[i] = Wire(items[i])
		}
		if v.Kind() == value.KindVariant {
			return value.Variant(v.Name(), v.Tag(), items)
		}
		return value.List(items)
	case value.KindMap, value.KindRecord:
		entries := v.Entries()
		for i := range entries {
			entries[i].Value = Wire(entries[i].Value)
		}
		return value.Map(entries...)
	}
	return v
}
