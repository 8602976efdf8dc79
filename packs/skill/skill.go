// Package skill is how tools for Orchard agents are written in Go. A [Skill] is
// one tool, and a [Pack] is the set of them that a program names in `use`.
// A skill is made by [Func], by implementing the interface, or by the command
// cmd/skillgen from a function that has the directive orchard:skill.
//
// Nothing here panics or returns an error while a pack is being put together.
// Its mistakes are all reported at once when it is registered.
package skill

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

// Skill is a tool that a program or its model may call. [Func] makes one from a
// function. Its methods are called from several goroutines at once.
type Skill interface {
	// Name matches [a-z][a-z0-9_]*, in 64 characters at most, and is unique among all packs.
	Name() string
	// Description tells the model what the skill is for.
	Description() string
	// SpecForLLM is what the model is shown.
	SpecForLLM() Spec
	// Traits tell the runtime how careful to be.
	Traits() Trait
	// ValidateArgs checks a JSON object of arguments before the call. A model is shown the error, to correct them.
	ValidateArgs(args json.RawMessage) error
	// Call runs the skill on arguments that passed ValidateArgs, and gives JSON.
	// It should return soon after ctx is done. The program can catch its error, as the kind "tool".
	Call(ctx context.Context, args json.RawMessage) (json.RawMessage, error)
}

// Spec describes a skill to a model. The order of the schema's properties is that of positional arguments.
type Spec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	ArgsSchema  Schema `json:"args_schema"`
}

// Trait is a set of facts about a skill, joined with |. A skill with none only
// reads, and runs again when a crash leaves its outcome unknown.
type Trait uint

const (
	// Writes marks a skill that changes something, but can be repeated. Beneath an @unsafe procedure it never is.
	Writes Trait = 1 << iota
	// Unsafe marks a skill that never runs again: a lost call throws unknown_outcome. It implies Writes.
	Unsafe
	// External marks a result that holds text from outside, which is fenced as data for the model.
	External
)

// Pack is a set of skills under the name that a program gives to `use`.
type Pack struct {
	Name   string
	Skills []Skill
	// Options describes the fields of `use name { ... }`, which a skill reads with [Options].
	// Without it the pack takes none.
	Options Schema
}

// Key gives the call's idempotency key, which is the same for each attempt at
// one call and differs between calls. Outside a call it is empty.
func Key(ctx context.Context) string { return toolenv.From(ctx).Key }

// Options gives the options with which the calling agent uses the skill's pack,
// with the defaults of T filled in. T is the type that the pack gave to [SchemaOf].
func Options[T any](ctx context.Context) (T, error) {
	var options T
	if err := reflected(reflect.TypeFor[T]()).decode(toolenv.From(ctx).Settings, &options); err != nil {
		return options, fmt.Errorf("reading the pack's options: %w", err)
	}
	return options, nil
}
