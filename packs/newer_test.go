package packs_test

import (
	"context"
	"slices"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
	"github.com/orchard/orchard/packs/skill"
)

func TestAGoPackKeepsANameThatRelease1LeftFree(t *testing.T) {
	own := skill.Func("load_file", "Load a file of ours.", func(context.Context, struct{}) (string, error) { return "", nil })
	tools, err := registry.New(append(packs.All(), skill.Pack{Name: "ours", Skills: []skill.Skill{own}})...)
	if err != nil {
		t.Fatal(err)
	}
	for _, pack := range tools.Catalog() {
		if has := slices.ContainsFunc(pack.Tools, func(tool ir.Tool) bool { return tool.Name == "load_file" }); has != (pack.Name == "ours") {
			t.Errorf("the pack %s has load_file: %t", pack.Name, has)
		}
	}
}
