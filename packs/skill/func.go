package skill

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Func makes a skill of a function. Args is a struct, read as by [SchemaOf],
// and Result is anything that encoding/json can write.
func Func[Args, Result any](name, description string, fn func(context.Context, Args) (Result, error), traits ...Trait) Skill {
	f := &function[Args, Result]{fn: fn, spec: Spec{name, description, SchemaOf[Args]()}}
	for _, trait := range traits {
		f.traits |= trait
	}
	if err := checkResult(reflect.TypeFor[Result](), map[reflect.Type]bool{}); err != nil {
		f.spec.ArgsSchema = broken(fmt.Errorf("its result is not JSON: %w", err))
	}
	if fn == nil {
		f.spec.ArgsSchema = broken(errors.New("its function is nil"))
	}
	return f
}

type function[Args, Result any] struct {
	spec   Spec
	traits Trait
	fn     func(context.Context, Args) (Result, error)
}

func (f *function[_, _]) Name() string        { return f.spec.Name }
func (f *function[_, _]) Description() string { return f.spec.Description }
func (f *function[_, _]) SpecForLLM() Spec    { return f.spec }
func (f *function[_, _]) Traits() Trait       { return f.traits }

// ResultType lets the checker know the fields of the result.
func (f *function[_, Result]) ResultType() reflect.Type { return reflect.TypeFor[Result]() }

func (f *function[_, _]) ValidateArgs(args json.RawMessage) error {
	return f.spec.ArgsSchema.Validate(args)
}

func (f *function[Args, _]) Call(ctx context.Context, raw json.RawMessage) (json.RawMessage, error) {
	var args Args
	if err := f.spec.ArgsSchema.decode(raw, &args); err != nil {
		return nil, fmt.Errorf("bad arguments: %w", err)
	}
	result, err := f.fn(ctx, args)
	if err != nil {
		return nil, err
	}
	out, err := encode(&result)
	if err != nil {
		return nil, fmt.Errorf("the result of %s is not JSON: %w", f.spec.Name, err)
	}
	return out, nil
}

// encode is json.Marshal without the escapes for HTML, which a model would have to read.
func encode(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(out.Bytes()), nil
}
