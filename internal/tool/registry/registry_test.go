package registry_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs/skill"
)

type none = struct{}

func typed[Args, Result any](name string) skill.Skill {
	return skill.Func(name, "Does nothing.", func(context.Context, Args) (r Result, _ error) { return r, nil })
}

// handwritten has a schema of its own.
type handwritten struct {
	skill.Skill
	schema skill.Schema
}

func (h handwritten) SpecForLLM() skill.Spec {
	return skill.Spec{Name: "f", Description: "By hand.", ArgsSchema: h.schema}
}

func pack(name string, skills ...skill.Skill) skill.Pack {
	return skill.Pack{Name: name, Skills: skills}
}

func TestCatalogAndLookup(t *testing.T) {
	schema := skill.ParseSchema(`{"type":"object","properties":{"z":{"properties":{"inner":{}}},"a":true}}`)
	r, err := registry.New(pack("p", handwritten{typed[none, int]("f"), schema}), pack(effect.BuiltinPack, typed[none, int]("g")))
	if err != nil {
		t.Fatal(err)
	}
	if c := r.Catalog(); len(c) != 1 || c[0].Options != nil || !slices.Equal(c[0].Tools[0].Params, []string{"z", "a"}) {
		t.Errorf("catalog %+v", c)
	}
	if s, ok := r.Lookup(effect.BuiltinPack, "g"); !ok || s.Name() != "g" {
		t.Error("g was not found")
	}
	if _, ok := r.Lookup("p", "g"); ok {
		t.Error("g was found in another's pack")
	}
}

func TestMistakes(t *testing.T) {
	type tree struct{ Children []tree }
	type badDefault struct {
		N int `default:"many"`
	}
	type hidden struct{ _ int }
	f := typed[none, int]("f")
	for want, packs := range map[string][]skill.Pack{
		`pack "p": skill "f": field X: its type is any`: {pack("p", typed[struct{ X any }, int]("f"))},
		"field M: its type is any":                      {pack("p", typed[struct{ M map[string][]any }, int]("f"))},
		"must be a struct":                              {pack("p", typed[string, int]("f"))},
		"no exported field":                             {pack("p", typed[hidden, int]("f"))},
		"cycle":                                         {pack("p", typed[tree, tree]("f"))},
		`default "many"`:                                {pack("p", typed[badDefault, int]("f"))},
		"not JSON: field C: it holds a chan":            {pack("p", typed[none, []struct{ C chan int }]("f"))},
		"keys of type bool":                             {pack("p", typed[none, map[bool]int]("f"))},
		"function is nil":                               {pack("p", skill.Func[none, int]("f", "F.", nil))},
		"no description":                                {pack("p", skill.Func("f", "", func(context.Context, none) (int, error) { return 0, nil }))},
		`"Find": a name must match`:                     {pack("p", typed[none, int]("Find"))},
		`"my-pack": a name must match`:                  {pack("my-pack", f)},
		"has a use for this name":                       {pack("mcp", f)},
		`pack "p" already has a skill`:                  {pack("p", f), pack("q", f)},
		"another pack has this name":                    {pack("p", f), pack("p", f)},
		"no skills":                                     {pack("p")},
		"skill 2 is nil":                                {pack("p", f, nil)},
		"options: ":                                     {{Name: "p", Skills: []skill.Skill{f}, Options: skill.SchemaOf[int]()}},
		"another name":                                  {pack("p", handwritten{typed[none, int]("g"), skill.SchemaOf[none]()})},
		"no schema":                                     {pack("p", handwritten{Skill: f})},
		"schema is not valid":                           {pack("p", handwritten{f, skill.ParseSchema(`{"type":1}`)})},
		"another document":                              {pack("p", handwritten{f, skill.ParseSchema(`{"$ref":"other.json"}`)})},
		`"type": "object"`:                              {pack("p", handwritten{f, skill.ParseSchema(`{"type":"string"}`)})},
	} {
		if _, err := registry.New(packs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
