package assist

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
)

// Describe gives what the name at offset stands for, and the name's place. The item is nil if nothing is known.
func (v *View) Describe(offset int) (*Item, source.Span) {
	at, ok := v.spotAt(offset)
	if !ok {
		return nil, source.Span{}
	}
	return v.describe(at), at.name.Span
}

func (v *View) describe(at spot) *Item {
	if item := v.byName[at.name]; item != nil {
		return item
	}
	switch parent := at.parent.(type) {
	case *ast.Member:
		if parent.Name == at.name {
			return cmp.Or(v.symbol(v.info.Symbols[parent], parent), named(v.membersOfValue(parent.X), at.name.Name))
		}
	case *ast.Field:
		if parent.Name == at.name {
			return named(v.labelsOf(at.grandparent), at.name.Name)
		}
	}
	return v.symbol(cmp.Or(v.info.Symbols[at.name], v.notes.Mentions[at.name]), at.name)
}

// labelsOf gives the fields of a record literal's type, or the parameters of what a call calls.
func (v *View) labelsOf(node any) []*Item {
	switch node := node.(type) {
	case *ast.Record:
		if record := v.bySymbol[v.info.Symbols[node.Type]]; record != nil {
			return record.Children
		}
	case *ast.Call:
		if callee := v.symbol(v.info.Symbols[node.Callee], node.Callee); callee != nil {
			return callee.params
		}
	}
	return nil
}

// symbol describes s as it is used at a node, which may be nil.
func (v *View) symbol(s *checker.Symbol, use ast.Node) *Item {
	if item := v.bySymbol[s]; item != nil || !s.Known() {
		return item
	}
	item := &Item{Name: s.Name, Kind: Module, Signature: s.Name}
	switch s.Kind {
	case checker.Local:
		item.Kind, item.File, item.At = Variable, v.main.Source, s.DeclaredAt()
		item.Signature += ": " + v.typeOfLocal(s, use)
	case checker.PackTool:
		return v.packTool(s)
	case checker.MCPTool:
		item.Kind, item.Doc = Function, "A tool of an MCP server. Its arguments need labels."
	case checker.EnvVar:
		item.Kind, item.Signature = Constant, "env."+s.Name+": str"
		item.Doc = "Sealed: it is filled in for requests and commands, and hidden elsewhere."
	case checker.Variant:
		item.Kind = Variant
	case checker.Builtin:
		v.describeBuiltin(item, s)
	}
	return item
}

func (v *View) describeBuiltin(item *Item, s *checker.Symbol) {
	result := v.typeName(s.Type())
	if !s.IsFunction() {
		item.Kind, item.Signature = Constant, s.Name+": "+result
		return
	}
	for _, p := range s.Params() {
		item.params = append(item.params, &Item{Name: p.Name, Kind: Field, Signature: p.Name + ": " + v.typeName(p.Type)})
	}
	item.Kind, item.Signature = Function, s.Name+"("+signatures(item.params)+") -> "+result
}

// schemaTypes gives Orchard's name for each type of JSON Schema.
var schemaTypes = map[string]string{
	`"string"`: "str", `"integer"`: "int", `"number"`: "float", `"boolean"`: "bool", `"array"`: "list", `"object"`: "map",
}

func (v *View) packTool(s *checker.Symbol) *Item {
	tool := s.Tool
	var schema struct {
		Properties map[string]struct {
			Type        json.RawMessage
			Description string
		}
	}
	_ = json.Unmarshal(tool.Schema, &schema) // what cannot be read shows as any
	item := &Item{Name: s.Name, Kind: Function, Doc: tool.Description}
	for _, p := range s.Params() {
		property := schema.Properties[p.Name]
		signature := p.Name + ": " + cmp.Or(schemaTypes[string(property.Type)], "any")
		if p.Type.Optional {
			signature += "?"
		}
		item.params = append(item.params, &Item{Name: p.Name, Kind: Field, Signature: signature, Doc: property.Description})
	}
	item.Signature = "tool " + s.Name + "(" + signatures(item.params) + ")"
	return item
}

func (v *View) packDoc(name string) string {
	i := slices.IndexFunc(v.packs, func(p ir.Pack) bool { return p.Name == name })
	if i < 0 {
		return ""
	}
	var tools []string
	for _, tool := range v.packs[i].Tools {
		tools = append(tools, tool.Name)
	}
	return "Its tools are " + strings.Join(tools, ", ") + "."
}

// membersOfValue gives the fields and methods of x, as far as its type is known.
func (v *View) membersOfValue(x ast.Expr) (members []*Item) {
	t := v.types[x]
	if t == nil {
		return nil
	}
	if def, declared := t.Record(); declared && v.records[def] != nil { // a built-in record has no declaration
		members = slices.Clone(v.records[def].Children)
	} else {
		for _, f := range t.Fields() {
			members = append(members, &Item{Name: f.Name, Kind: Field, Signature: f.Name + ": " + f.Type.String()})
		}
	}
	for _, name := range t.MethodNames() {
		m, _ := t.Method(name)
		members = append(members, method(name, m))
	}
	return members
}

func method(name string, m ir.Method) *Item {
	params := slices.Clone(m.Params)
	for i := range params {
		if i >= m.Required {
			params[i] += "?"
		}
		if m.Takes[i] != ir.TypeAny {
			params[i] += ": " + string(m.Takes[i])
		}
	}
	result := string(m.Result)
	if m.Elem != "" {
		result += "<" + string(m.Elem) + ">"
	}
	if m.Optional {
		result += "?"
	}
	return &Item{Name: name, Kind: Method, Signature: name + "(" + strings.Join(params, ", ") + ") -> " + result, Doc: m.Doc}
}

// typeOfLocal prefers the type where the local is used, which a test for null may have narrowed.
func (v *View) typeOfLocal(s *checker.Symbol, use ast.Node) string {
	if t := cmp.Or(v.types[use], v.types[v.names[s.DeclaredAt()]]); t != nil {
		return t.String()
	}
	return v.typeName(s.Type())
}

func (v *View) typeName(t ir.Type) string { return (&ir.Program{Types: v.info.Types}).TypeName(t) }
