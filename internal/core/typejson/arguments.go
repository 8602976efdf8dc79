package typejson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// Validator checks arguments against a schema, with the same words each time.
type Validator struct{ schema *jsonschema.Schema }

// NewValidator compiles a schema, which may not refer to other documents.
func NewValidator(schema json.RawMessage) (*Validator, error) {
	const name = "orchard:///arguments"
	compiler := jsonschema.NewCompiler()
	compiler.LoadURL = func(url string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("a tool's schema may not refer to %s", url)
	}
	if err := compiler.AddResource(name, bytes.NewReader(schema)); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		// The library's own text depends on the order of a Go map.
		return nil, errors.New("the tool's schema is not valid JSON Schema, or refers to another document")
	}
	return &Validator{compiled}, nil
}

const maxComplaints = 8

// Validate checks that args is an object that the schema accepts.
func (v *Validator) Validate(args json.RawMessage) error {
	decoder := json.NewDecoder(bytes.NewReader(args))
	decoder.UseNumber()
	var object map[string]any // the library takes nothing more precise
	if err := decoder.Decode(&object); err != nil || object == nil {
		return errors.New("the arguments must be a JSON object")
	}
	err := v.schema.Validate(object)
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return err
	}
	complaints := leaves(nil, invalid)
	slices.Sort(complaints)
	complaints = slices.Compact(complaints)
	return errors.New(strings.Join(complaints[:min(len(complaints), maxComplaints)], "; "))
}

func leaves(out []string, e *jsonschema.ValidationError) []string {
	for _, cause := range e.Causes {
		out = leaves(out, cause)
	}
	if len(e.Causes) > 0 {
		return out
	}
	message := e.Message
	if listed, ok := strings.CutPrefix(message, "additionalProperties "); ok {
		// The library lists them in the order of a Go map.
		names := strings.Split(strings.TrimSuffix(listed, " not allowed"), ", ")
		slices.Sort(names)
		message = "unknown " + strings.Join(names, ", ")
	}
	if e.InstanceLocation != "" {
		message = strings.TrimPrefix(e.InstanceLocation, "/") + ": " + message
	}
	return append(out, value.Clip(message, 300))
}

// Arguments validates a JSON object of arguments and gives one value for each of f's parameters.
func Arguments(p *ir.Program, f *ir.Func, args json.RawMessage) ([]value.Value, error) {
	object, err := value.ParseJSON(args)
	if err != nil {
		return nil, err
	}
	validator, err := NewValidator(OfParams(p, f))
	if err != nil {
		return nil, err
	}
	if err := validator.Validate(args); err != nil {
		return nil, err
	}
	return Bind(p, f, object)
}

// Bind gives one value for each of f's parameters from an object that has been validated.
func Bind(p *ir.Program, f *ir.Func, object value.Value) ([]value.Value, error) {
	return coerceFields(p, f.Params, object)
}

// ParseArgument reads what a person typed for a parameter of type t, and gives the JSON that Arguments accepts.
func ParseArgument(p *ir.Program, t ir.Type, text string) (json.RawMessage, error) {
	v, notJSON := value.ParseWritten([]byte(text))
	switch {
	case t.Kind == ir.TypeStr || t.Kind == ir.TypeBytes:
		v = value.Str(text)
	case notJSON != nil && !isWord(t.Kind) && t.Kind != ir.TypeAny && t.Kind != ir.TypeJSON:
		return nil, fmt.Errorf("expected %s as JSON: %w", p.TypeName(t), notJSON)
	case notJSON != nil:
		v = value.Str(text)
	}
	v, err := Coerce(p, t, v)
	if err != nil {
		return nil, err
	}
	return value.OrderedJSON(Wire(v))
}
