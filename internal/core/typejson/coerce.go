package typejson

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/calendar"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// Coerce reads v as a t, forgiving the ways in which models misspell values.
func Coerce(p *ir.Program, t ir.Type, v value.Value) (value.Value, error) {
	if t.Kind == ir.TypeAny || t.Kind == ir.TypeJSON || (v.IsNull() && (t.Optional || t.Kind == ir.TypeNull)) {
		return v, nil
	}
	switch {
	case t.Kind == ir.TypeList && v.Kind() == value.KindList:
		items := slices.Clone(v.Items())
		for i := range items {
			var err error
			if items[i], err = Coerce(p, *t.Elem, items[i]); err != nil {
				return value.Null, fmt.Errorf("item %d: %w", i, err)
			}
		}
		return value.List(items), nil
	case t.Kind == ir.TypeMap && v.HasFields():
		entries := v.Entries()
		for i, e := range entries {
			var err error
			if entries[i].Value, err = Coerce(p, *t.Elem, e.Value); err != nil {
				return value.Null, fmt.Errorf("%s: %w", value.Clip(e.Key, 60), err)
			}
		}
		return value.Map(entries...), nil
	case t.Kind == ir.TypeRecord && v.HasFields():
		def := p.Types[t.Def]
		values, err := coerceFields(p, def.Fields, v)
		entries := make([]value.Entry, len(values))
		for i := range values {
			entries[i] = value.Entry{Key: def.Fields[i].Name, Value: values[i]}
		}
		return value.Record(def.Name, entries...), err
	case t.Kind == ir.TypeTime && (v.Kind() == value.KindStr || v.Kind() == value.KindTime):
		return calendar.ParseCommon(v.String())
	case t.Kind == ir.TypeEnum:
		return coerceVariant(p, p.Types[t.Def], v)
	}
	if scalar, ok := coerceScalar(t.Kind, v); ok {
		return scalar, nil
	}
	return value.Null, fmt.Errorf("expected %s, got %s", p.TypeName(t), shown(v))
}

func shown(v value.Value) string {
	text, _ := value.JSON(v)
	return value.Clip(string(text), 80)
}

func coerceFields(p *ir.Program, fields []ir.Field, object value.Value) ([]value.Value, error) {
	values := make([]value.Value, len(fields))
	for i, f := range fields {
		given, found := object.Lookup(f.Name)
		var err error
		switch {
		case !found && f.Required():
			return nil, fmt.Errorf("the field %q is missing", f.Name)
		// A strict schema makes a model write null for what it leaves out.
		case !found, given.IsNull() && f.HasDefault && !f.Type.Optional:
			values[i] = f.Default
		default:
			if values[i], err = Coerce(p, f.Type, given); err != nil {
				return nil, fmt.Errorf("%s: %w", f.Name, err)
			}
		}
	}
	return values, nil
}

func coerceVariant(p *ir.Program, enum ir.TypeDef, v value.Value) (value.Value, error) {
	name, payload := v.Str(), value.Map()
	if v.Kind() == value.KindVariant {
		name, payload = v.Tag(), value.List(v.Items())
	} else if v.HasFields() && v.Len() == 1 {
		name, payload = v.Keys()[0], v.Items()[0]
	}
	name = strings.TrimPrefix(strings.Trim(name, " \t\r\n.'`*"), enum.Name+".")
	at := slices.IndexFunc(enum.Variants, func(c ir.Variant) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(enum.Variants, func(c ir.Variant) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		names := make([]string, len(enum.Variants))
		for i, c := range enum.Variants {
			names[i] = c.Name
		}
		return value.Null, fmt.Errorf("expected %s (one of %s), got %s", enum.Name, strings.Join(names, ", "), shown(v))
	}
	variant := enum.Variants[at]
	if !payload.HasFields() {
		items := []value.Value{payload}
		if payload.Kind() == value.KindList {
			items = payload.Items()
		}
		var entries []value.Entry
		for i := range min(len(items), len(variant.Payload)) {
			entries = append(entries, value.Entry{Key: variant.Payload[i].Name, Value: items[i]})
		}
		payload = value.Map(entries...)
	}
	values, err := coerceFields(p, variant.Payload, payload)
	if err != nil {
		return value.Null, fmt.Errorf("%s: %w", variant.Name, err)
	}
	return value.Variant(enum.Name, variant.Name, values), nil
}

// grouped matches digits with commas in the right places only, so that "1,5" is never read as 15.
var grouped = regexp.MustCompile(`^[-$]*\d{1,3}(,\d{3})+(\.\d+)?$`)

func coerceScalar(kind ir.TypeKind, v value.Value) (value.Value, bool) {
	if v.IsNull() || v.Kind() == value.KindList || v.HasFields() {
		return v, false
	}
	if written, ok := v.Written(); ok && (kind == ir.TypeStr || kind == ir.TypeMoney && !strings.ContainsAny(written, "eE")) {
		if exact, ok := coerceScalar(kind, value.Str(written)); ok {
			return exact, true
		}
	}
	if kind == ir.TypeStr || kind == ir.TypeBytes {
		text, err := value.Interpolate(v)
		return text, err == nil
	}
	text := strings.TrimSpace(v.String())
	if grouped.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	number, err := strconv.ParseFloat(text, 64)
	isNumber := err == nil && !math.IsInf(number, 0) && !math.IsNaN(number)
	switch kind {
	case ir.TypeBool:
		word := strings.TrimSuffix(strings.ToLower(text), ".")
		yes := word == "true" || word == "yes"
		return value.Bool(yes), yes || word == "false" || word == "no"
	case ir.TypeInt:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return value.Int(n), true
		}
		return value.Int(int64(number)), isNumber && number == math.Trunc(number) && math.Abs(number) <= 1<<53
	case ir.TypeFloat:
		return value.Float(number), isNumber
	case ir.TypeMoney:
		if v.Kind() == value.KindFloat {
			text = strconv.FormatFloat(number, 'f', -1, 64)
		}
		money, err := value.ParseMoney(text)
		return money, err == nil
	case ir.TypeDuration:
		if isNumber {
			text = strconv.FormatFloat(number, 'f', -1, 64) + "s"
			if number != math.Trunc(number) {
				text = strconv.FormatFloat(number*1000, 'f', 0, 64) + "ms"
			}
		}
		duration, err := value.ParseDuration(text)
		return duration, err == nil
	}
	return v, false
}

var kindOf = map[ir.TypeKind]value.Kind{
	ir.TypeNull: value.KindNull, ir.TypeBool: value.KindBool, ir.TypeInt: value.KindInt,
	ir.TypeMoney: value.KindMoney, ir.TypeDuration: value.KindDuration, ir.TypeTime: value.KindTime,
}

// Fits reports whether v is a t as it stands.
func Fits(p *ir.Program, t ir.Type, v value.Value) bool {
	if t.Kind == ir.TypeAny || t.Kind == ir.TypeJSON || (t.Optional && v.IsNull()) {
		return true
	}
	misfit := func(item value.Value) bool { return !Fits(p, *t.Elem, item) }
	switch t.Kind {
	case ir.TypeFloat:
		return v.IsNumber()
	case ir.TypeStr, ir.TypeBytes:
		return v.IsText()
	case ir.TypeList:
		return v.Kind() == value.KindRange || (v.Kind() == value.KindList && !slices.ContainsFunc(v.Items(), misfit))
	case ir.TypeMap:
		return v.HasFields() && !slices.ContainsFunc(v.Items(), misfit)
	case ir.TypeRecord:
		return v.HasFields() && !slices.ContainsFunc(p.Types[t.Def].Fields, func(f ir.Field) bool { return !Fits(p, f.Type, v.Get(f.Name)) })
	case ir.TypeEnum:
		return v.Kind() == value.KindVariant && slices.ContainsFunc(p.Types[t.Def].Variants, func(c ir.Variant) bool {
			return c.Name == v.Tag() && len(c.Payload) == len(v.Items())
		})
	}
	return v.Kind() == kindOf[t.Kind]
}
