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
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// Validator checks arguments against a schema, with the same words each time.
type Validator struct {
	schema *jsonschema.Schema
	source document
}

var errBadSchema = errors.New("the tool's schema is not valid JSON Schema, or refers to another document")

// NewValidator compiles a schema, which may not refer to other documents.
func NewValidator(schema json.RawMessage) (*Validator, error) {
	const name = "orchard:///arguments"
	compiler := jsonschema.NewCompiler()
	compiler.LoadURL = func(url string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("a tool's schema may not refer to %s", url)
	}
	if err := compiler.AddResource(name, bytes.NewReader(schema)); err != nil {
		return nil, errBadSchema
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return nil, errBadSchema
	}
	return &Validator{compiled, decodeDocument(schema)}, nil
}

// decodeDocument gives nil for what is not JSON.
func decodeDocument(data json.RawMessage) (decoded document) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil {
		return nil
	}
	return decoded
}

const maxComplaints = 8

// Validate checks that args is an object that the schema accepts. Its error is in the words of a run of that version.
func (v *Validator) Validate(args json.RawMessage, version rules.Version) error {
	given, ok := decodeDocument(args).(object)
	if !ok {
		return errors.New("the arguments must be a JSON object")
	}
	err := v.schema.Validate(given)
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok && err != nil && version.Has(rules.OwnWords) {
		return errors.New("the tool's schema refers to itself without end")
	}
	if !ok {
		return err
	}
	var complaints []string
	for _, leaf := range leaves(nil, invalid) {
		complaint := v.complaint(leaf, given, version)
		if leaf.InstanceLocation != "" {
			complaint = strings.TrimPrefix(leaf.InstanceLocation, "/") + ": " + complaint
		}
		complaints = append(complaints, value.Clip(complaint, 300))
	}
	slices.Sort(complaints)
	complaints = slices.Compact(complaints)
	return errors.New(strings.Join(complaints[:min(len(complaints), maxComplaints)], "; "))
}

func leaves(out []*jsonschema.ValidationError, e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(e.Causes) == 0 {
		return append(out, e)
	}
	for _, cause := range e.Causes {
		out = leaves(out, cause)
	}
	return out
}

// Arguments validates a JSON object of arguments and gives one value for each of f's parameters.
func Arguments(p *ir.Program, f *ir.Func, args json.RawMessage, version rules.Version) ([]value.Value, error) {
	parse := value.ParseJSON
	if version.Has(rules.PlainAmounts) {
		parse = value.ParseWritten // money that is given as a number keeps its digits
	}
	object, err := parse(args)
	if err != nil {
		return nil, err
	}
	validator, err := NewValidator(ofInput(p, f, version))
	if err != nil {
		return nil, err
	}
	if err := validator.Validate(args, version); err != nil {
		return nil, err
	}
	if version.Has(rules.WideNumbers) {
		object = value.Widen(object)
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
		return nil, fmt.Errorf("expected %s as JSON: %w", p.TypeName(t), value.Located(notJSON, []byte(text)))
	case notJSON != nil:
		v = value.Str(text)
	}
	v, err := Coerce(p, t, value.Widen(v))
	if err != nil {
		return nil, err
	}
	return value.OrderedJSON(Wire(v))
}
