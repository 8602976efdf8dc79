package skill

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"

	shape "github.com/google/jsonschema-go/jsonschema"
	"github.com/santhosh-tekuri/jsonschema/v5"
)

// Schema is the JSON Schema of an object of arguments or options.
// One that could not be made gives the reason from each of its methods.
type Schema struct{ *schema }

type schema struct {
	text  json.RawMessage
	shape *shape.Schema // nil unless reflected
	err   error
	// validator is compiled at first use, since most skills go unused in a process.
	validator func() (*jsonschema.Schema, error)
}

var errNoSchema = errors.New("it has no schema; make one with SchemaOf or ParseSchema")

// SchemaOf describes the struct T as an object that allows no other properties.
//
// A field is named by its json tag and described by its jsonschema tag. It is
// required unless it is a pointer, is marked omitempty or omitzero, or has a
// default tag, which holds the text of a string and the JSON of anything else:
//
//	Limit int `json:"limit" jsonschema:"How many books to give." default:"5"`
//
// Only a pointer may be null. A field of an interface type is a mistake; one of
// type json.RawMessage takes any JSON. A type may not contain itself.
func SchemaOf[T any]() Schema { return reflected(reflect.TypeFor[T]()) }

// ParseSchema takes a schema written as JSON, of draft 2020-12 unless it names another.
// It may not refer to other documents.
func ParseSchema(text string) Schema {
	s := newSchema(json.RawMessage(text), nil)
	if _, err := s.validator(); err != nil {
		return broken(fmt.Errorf("its schema is not valid: %w", err))
	}
	return s
}

func newSchema(text json.RawMessage, from *shape.Schema) Schema {
	return Schema{&schema{text: text, shape: from, validator: sync.OnceValues(func() (*jsonschema.Schema, error) {
		const url = "skill:///schema.json"
		compiler := jsonschema.NewCompiler()
		compiler.Draft = jsonschema.Draft2020
		compiler.LoadURL = func(other string) (io.ReadCloser, error) {
			return nil, fmt.Errorf("it refers to another document, %s", other)
		}
		if err := compiler.AddResource(url, bytes.NewReader(text)); err != nil {
			return nil, err
		}
		return compiler.Compile(url)
	})}}
}

func broken(err error) Schema { return Schema{&schema{err: err}} }

func (s Schema) problem() error {
	if s.schema == nil {
		return errNoSchema
	}
	return s.err
}

// MarshalJSON gives the schema's text.
func (s Schema) MarshalJSON() ([]byte, error) {
	if err := s.problem(); err != nil {
		return nil, err
	}
	return slices.Clone(s.text), nil
}

// Validate checks a JSON object, and names each property that is wrong. No text at all, or null, stands for {}.
func (s Schema) Validate(object json.RawMessage) error {
	if err := s.problem(); err != nil {
		return err
	}
	validator, err := s.validator()
	if err != nil {
		return err
	}
	object = orEmpty(object)
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	var parsed any
	if err := decoder.Decode(&parsed); err != nil {
		return fmt.Errorf("the arguments are not JSON: %w", err)
	}
	if decoder.InputOffset() != int64(len(object)) {
		return errors.New("the arguments are not JSON: text follows the value")
	}
	err = validator.Validate(parsed)
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return err
	}
	const most = 10
	all := complaints(invalid)
	slices.Sort(all)
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("and %d more", len(all)-most))
	}
	return errors.New(strings.Join(all, "; "))
}

func complaints(err *jsonschema.ValidationError) []string {
	var all []string
	for _, cause := range err.Causes {
		all = append(all, complaints(cause)...)
	}
	switch {
	case all != nil:
		return all
	case err.InstanceLocation == "":
		return []string{err.Message}
	}
	return []string{err.InstanceLocation[1:] + ": " + err.Message}
}

func orEmpty(object json.RawMessage) json.RawMessage {
	object = bytes.TrimSpace(object)
	if len(object) == 0 || string(object) == "null" {
		return json.RawMessage("{}")
	}
	return object
}

// decode reads an object into the struct that the schema was reflected from.
func (s Schema) decode(object json.RawMessage, into any) error {
	if err := s.problem(); err != nil {
		return err
	}
	object, err := complete(orEmpty(object), s.shape)
	if err != nil {
		return err
	}
	return json.Unmarshal(object, into)
}

// complete fills in defaults, and rewrites 5.0 as 5 where an integer belongs,
// since JSON Schema allows both and encoding/json only one.
func complete(raw json.RawMessage, s *shape.Schema) (_ json.RawMessage, err error) {
	switch {
	case raw[0] == '{' && hasType(s, "object"):
		return completeObject(raw, s)
	case raw[0] == '[' && hasType(s, "array"):
		var items []json.RawMessage
		if err := json.Unmarshal(raw, &items); err != nil {
			return nil, err
		}
		for i := range items {
			if items[i], err = complete(items[i], s.Items); err != nil {
				return nil, err
			}
		}
		return encode(items)
	case hasType(s, "integer") && bytes.ContainsAny(raw, ".eE"):
		if n, ok := new(big.Rat).SetString(string(raw)); ok && n.IsInt() && n.Num().BitLen() <= 64 {
			return json.RawMessage(n.RatString()), nil
		}
	}
	return raw, nil
}

func completeObject(raw json.RawMessage, s *shape.Schema) (_ json.RawMessage, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil {
		return nil, err
	}
	for name, property := range s.Properties {
		if given := fields[name]; property.Default != nil && (given == nil || string(given) == "null") {
			fields[name] = property.Default
		}
	}
	for name, field := range fields {
		property := s.Properties[name]
		if property == nil {
			property = s.AdditionalProperties
		}
		if fields[name], err = complete(field, property); err != nil {
			return nil, err
		}
	}
	return encode(fields)
}

func hasType(s *shape.Schema, name string) bool {
	return s.Type == name || slices.Contains(s.Types, name)
}
