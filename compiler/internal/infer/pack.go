package infer

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/ir"
)

// ofShape gives the type of a tool's result.
func ofShape(s *ir.Shape) *Type {
	if s == nil {
		return anyType
	}
	switch s.Kind {
	case ir.TypeFloat:
		return numberType // JSON writes 2.0 as 2
	case ir.TypeList, ir.TypeMap:
		return holding(s.Kind, ofShape(s.Elem))
	case ir.TypeRecord:
		fields := &shape{origin: fromResult}
		for _, f := range s.Fields {
			fields.add(Field{f.Name, ofShape(f.Shape)}, false)
		}
		return shaped(ir.TypeRecord, fields)
	}
	return basic(s.Kind)
}

// kindText is wanted by a tool's parameter that is a string in JSON, which variants and amounts are too.
const kindText ir.TypeKind = "text"

var schemaTypes = map[string]*Type{
	`"string"`: {Kind: kindText}, `"integer"`: countType, `"number"`: floatType, `"boolean"`: boolType,
	`"array"`: basic(ir.TypeList), `"object"`: basic(ir.TypeMap),
}

// typeToolParams gives each parameter the type that the tool's schema has for it, where that is a plain one.
func typeToolParams(params *shape, tool *ir.Tool) {
	var schema struct {
		Properties map[string]struct{ Type json.RawMessage }
	}
	if json.Unmarshal(tool.Schema, &schema) != nil {
		return
	}
	for i, p := range params.fields {
		if t := schemaTypes[string(schema.Properties[p.Name].Type)]; t != nil {
			params.fields[i].Type = t.orNull()
		}
	}
	for _, i := range params.required {
		params.fields[i].Type = params.fields[i].Type.notNull()
	}
}

func writtenAsText(t *Type) bool {
	switch t.Kind {
	case ir.TypeInt, ir.TypeFloat, ir.TypeBool, ir.TypeList, ir.TypeMap, ir.TypeRecord, KindFunction, KindFuture:
		return false
	}
	return true
}
