package apicheck_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/orchard/orchard/internal/testkit/apicheck"
)

const module = `
-- go.mod --
module example.test/m

go 1.26
-- internal/ir/ir.go --
package ir

type Program struct {
	Agents []Agent
	cache  int
}

func (p *Program) Encode() []byte { return nil }

type Agent struct {
	Name   string
	Parent *Program
}

type Hooks struct{ Paused func() }

func Unreachable() {}
-- compiler/compiler.go --
package compiler

import "example.test/m/internal/ir"

const Limit = 10

type Options struct{ Strict bool }

func (Options) Valid() bool { return true }

type Reader interface{ Read() string }

func Compile(path string, options Options) *ir.Program { return nil }

func Format() {}

func Tool[In any](in In) {}
-- driver/driver.go --
package driver

import "example.test/m/internal/ir"

func Register(hooks ir.Hooks) {}
`

func load(t *testing.T, source string) *apicheck.API {
	t.Helper()
	dir := t.TempDir()
	if err := txtar.Write(txtar.Parse([]byte(source)), dir); err != nil {
		t.Fatal(err)
	}
	api, err := apicheck.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestBreaks(t *testing.T) {
	const program = "compiler.Compile > ir.Program"
	old := load(t, module)
	for _, c := range []struct {
		name  string
		edits []string // each text, and what replaces it
		want  string
	}{
		{name: "nothing"},
		{name: "an internal package moves", edits: []string{"internal/ir", "internal/core/ir"}},
		{name: "an internal type is renamed", edits: []string{"Program", "Code"}},
		{name: "what cannot be reached changes", edits: []string{"func Unreachable() {}", "", "cache ", "memo "}},
		{name: "a field and a function are added", edits: []string{"Strict bool", "Strict, Quiet bool", "func Format", "func Lint() {}\nfunc Format"}},
		{name: "a type behind a shallow package changes", edits: []string{"Paused", "Waiting"}},

		{"a function is removed", []string{"func Format() {}", ""}, "compiler.Format was removed"},
		{"a field is removed", []string{"Strict bool", ""}, "compiler.Options.Strict was removed"},
		{"a package is removed", []string{"-- driver/", "-- internal/driver/"}, "driver was removed"},
		{"a constant changes", []string{"= 10", "= 11"}, "compiler.Limit was 10, and is 11"},
		{"a parameter is added", []string{"Format()", "Format(int)"}, "compiler.Format was func(), and is func(int)"},
		{"a method needs a pointer", []string{"(Options) Valid", "(*Options) Valid"}, "compiler.Options.Valid was removed"},
		{"a struct cannot be compared", []string{"Strict bool", "Strict bool; names []string"}, "compiler.Options can no longer be compared with =="},
		{"a constraint narrows", []string{"In any", "In comparable"}, "compiler.Tool was func[In any](in In), and is func[In comparable](in In)"},
		{"an interface grows", []string{"Read() string", "Read() string; Close()"}, "compiler.Reader was interface{Read() string}, and is interface{Close(); Read() string}"},
		{"a shallow package's function is removed", []string{"Register", "Add"}, "driver.Register was removed"},
		{"an internal type loses a method", []string{"Encode", "encode"}, program + ".Encode was removed"},
		{"a moved type loses a field", []string{"internal/ir", "internal/core/ir", "Name ", "Title "}, program + ".Agents > ir.Agent.Name was removed"},
		{"an internal field changes type", []string{"Name   string", "Name int"}, program + ".Agents > ir.Agent.Name was string, and is int"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			current := load(t, strings.NewReplacer(c.edits...).Replace(module))
			got := apicheck.Breaks(old, current, "driver")
			if !slices.Equal(got, slices.Collect(strings.Lines(c.want))) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
