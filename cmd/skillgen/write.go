package main

import (
	"bytes"
	"cmp"
	"fmt"
	"go/format"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

const skillPackage = "github.com/orchard/orchard/packs/skill"

// write gives the generated file, in which each skill is a call of skill.Func.
func (g *generator) write() ([]byte, error) {
	context, skill := g.use("context", "context"), g.use(skillPackage, "skill")
	ctx, args := g.fresh("ctx"), g.fresh("args")
	var code bytes.Buffer
	fmt.Fprintf(&code, "%s\n\npackage %s\n\nimport (\n", banner, g.name)
	for _, standard := range []bool{true, false} {
		for _, from := range slices.Sorted(maps.Keys(g.imports)) {
			if host, _, _ := strings.Cut(from, "/"); strings.Contains(host, ".") == standard {
				continue
			}
			if g.imports[from] != path.Base(from) {
				code.WriteString(g.imports[from])
			}
			fmt.Fprintf(&code, " %q\n", from)
		}
		code.WriteString("\n")
	}
	fmt.Fprintf(&code, ")\n\n// %s gives the functions of this package that are marked as skills.\n", listFunction)
	fmt.Fprintf(&code, "func %s() []%s.Skill {\nreturn []%[2]s.Skill{\n", listFunction, skill)
	for _, f := range g.skills {
		fmt.Fprintf(&code, "%s.Func(%q, %q, func(%s %s.Context, %s struct {\n", skill, f.name, f.description, ctx, context, args)
		for _, p := range f.parameters {
			fmt.Fprintf(&code, "%s %s %s\n", p.field(), p.typ, p.tag())
		}
		fmt.Fprintf(&code, "}) (%s, error) {\n%s\n}", cmp.Or(f.result, "struct{}"), f.body(ctx, args))
		for _, trait := range f.traits {
			fmt.Fprintf(&code, ", %s.%s", skill, trait)
		}
		code.WriteString("),\n")
	}
	code.WriteString("}\n}\n")
	return format.Source(code.Bytes())
}

func (f *function) body(ctx, args string) string {
	var passed []string
	if f.takesContext {
		passed = append(passed, ctx)
	}
	for _, p := range f.parameters {
		passed = append(passed, args+"."+p.field())
		if p.variadic {
			passed[len(passed)-1] += "..."
		}
	}
	call := f.goName + "(" + strings.Join(passed, ", ") + ")"
	switch {
	case f.result != "" && f.fails:
		return "return " + call
	case f.result != "":
		return "return " + call + ", nil"
	case f.fails:
		return "return struct{}{}, " + call
	}
	return call + "\nreturn struct{}{}, nil"
}

func (p *parameter) field() string { return strings.ToUpper(p.goName[:1]) + p.goName[1:] }

func (p *parameter) tag() string {
	name := p.name
	if p.variadic {
		name += ",omitempty"
	}
	tag := fmt.Sprintf("json:%q", name)
	if p.description != "" {
		tag += fmt.Sprintf(" jsonschema:%q", p.description)
	}
	if p.fallback != nil {
		text := *p.fallback
		if bare, err := strconv.Unquote(text); err == nil {
			text = bare
		}
		tag += fmt.Sprintf(" default:%q", text)
	}
	if strconv.CanBackquote(tag) {
		return "`" + tag + "`"
	}
	return strconv.Quote(tag)
}
