package assist

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

// declarer makes an Item of each declaration in one file.
type declarer struct {
	*View
	module *checker.Module
}

func (v *View) declareFile(m *checker.Module) []*Item {
	if m.Tree == nil {
		return nil
	}
	d := declarer{v, m}
	items := d.members(&m.Tree.Members)
	for _, agent := range m.Tree.Agents {
		item := d.item(Agent, agent.Name, agent, "agent "+agent.Name.Name)
		item.Children = inSourceOrder(d.members(&agent.Members))
		items = append(items, item)
	}
	return inSourceOrder(items)
}

func inSourceOrder(items []*Item) []*Item {
	slices.SortFunc(items, func(a, b *Item) int { return a.At.Start - b.At.Start })
	return items
}

func (d declarer) members(m *ast.Members) (items []*Item) {
	for _, use := range m.Uses {
		if use.Name != nil {
			items = append(items, d.use(use))
		}
	}
	for _, constant := range m.Constants {
		item := d.param(Constant, constant)
		item.Signature = "let " + item.Signature
		items = append(items, item)
	}
	for _, record := range m.Records {
		items = append(items, d.record(record))
	}
	for _, enum := range m.Enums {
		items = append(items, d.enum(enum))
	}
	for _, proc := range slices.Concat(m.Procs, m.Handlers) {
		items = append(items, d.proc(proc))
	}
	for _, block := range m.Configs {
		items = append(items, d.block(block))
	}
	for _, state := range m.States {
		item := d.param(Variable, state)
		item.Signature = "state " + item.Signature
		items = append(items, item)
	}
	return items
}

func (d declarer) item(kind Kind, name *ast.Ident, declaration any, signature string) *Item {
	file := d.module.Source
	item := &Item{Name: name.Name, Kind: kind, Signature: signature, File: file, At: name.Span, Extent: extent(name, declaration)}
	if kind != Field && kind != Variant {
		item.Doc = commentAbove(file, name.Start)
	}
	d.byName[name] = item
	if s := d.info.Symbols[name]; s != nil {
		d.bySymbol[s] = item
	}
	return item
}

func (d declarer) text(span source.Span) string { return d.module.Source.Text[span.Start:span.End] }

func (d declarer) use(use *ast.Use) *Item {
	item := d.item(Module, use.Name, use, d.text(source.Span{Start: use.Start, End: use.Name.End}))
	if imported := d.module.Imports[use]; imported != nil {
		item.leads = imported.Source
	}
	if use.Kind == ast.UsePack {
		item.Doc = d.packDoc(use.Name.Name)
	}
	return item
}

func (d declarer) block(block *ast.Config) *Item {
	item := d.item(Block, block.Name, block, block.Name.Name)
	if block.Label != nil {
		item.Name += " " + block.Label.Name
		item.Signature = item.Name
	}
	return item
}

func (d declarer) param(kind Kind, p *ast.Param) *Item {
	signature := p.Name.Name
	if p.Type != nil {
		signature += ": " + d.text(p.Type.Span)
	}
	if p.Default != nil {
		signature += " = " + d.text(p.Default.Range())
	}
	item := d.item(kind, p.Name, p, signature)
	if description, ok := descriptionIn(p.Annotations); ok {
		item.Doc = description
	}
	return item
}

func (d declarer) fields(params []*ast.Param) (items []*Item) {
	for _, p := range params {
		items = append(items, d.param(Field, p))
	}
	return items
}

func signatures(items []*Item) string {
	var all []string
	for _, item := range items {
		all = append(all, item.Signature)
	}
	return strings.Join(all, ", ")
}

func (d declarer) record(record *ast.RecordDecl) *Item {
	fields := d.fields(record.Fields)
	item := d.item(Record, record.Name, record, "type "+record.Name.Name+" { "+signatures(fields)+" }")
	item.Children = fields
	d.records[d.info.Symbols[record.Name].Def] = item
	return item
}

func (d declarer) enum(enum *ast.EnumDecl) *Item {
	var variants []*Item
	for _, variant := range enum.Variants {
		item := d.item(Variant, variant.Name, variant, variant.Name.Name)
		item.params = d.fields(variant.Payload)
		if len(item.params) > 0 {
			item.Signature += "(" + signatures(item.params) + ")"
		}
		variants = append(variants, item)
	}
	item := d.item(Enum, enum.Name, enum, "enum "+enum.Name.Name+" { "+signatures(variants)+" }")
	item.Children = variants
	for _, variant := range variants {
		variant.Signature = item.Name + "." + variant.Signature
	}
	return item
}

func (d declarer) proc(proc *ast.Proc) *Item {
	kind := Function
	if proc.Kind == token.On {
		kind = Handler
	}
	header := strings.TrimSpace(d.text(source.Span{Start: proc.Name.Start, End: proc.Body.Start}))
	item := d.item(kind, proc.Name, proc, proc.Kind.String()+" "+header)
	for _, p := range proc.Params {
		param := d.param(Variable, p)
		param.Doc = "" // a comment above it is the procedure's
		item.params = append(item.params, param)
	}
	if description, ok := descriptionIn(proc.Annotations); ok {
		item.Doc = description
	}
	return item
}

func descriptionIn(annotations []*ast.Annotation) (string, bool) {
	for _, a := range annotations {
		if a.Name.Name == "description" && len(a.Args) == 1 {
			return ast.Plain(a.Args[0].Value)
		}
	}
	return "", false
}

// commentAbove gives the // lines that stand right above the line of offset, or above its annotations.
func commentAbove(file *source.File, offset int) string {
	var lines []string
	for n := file.Line(offset) - 1; n >= 1; n-- {
		span := file.LineSpan(n)
		line := strings.TrimSpace(file.Text[span.Start:span.End])
		if comment, ok := strings.CutPrefix(line, "//"); ok {
			lines = append(lines, strings.TrimSpace(comment))
		} else if !strings.HasPrefix(line, "@") || strings.HasSuffix(line, "}") {
			break
		}
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}
