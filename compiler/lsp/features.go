package lsp

import (
	"regexp"
	"strings"

	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/compiler/internal/assist"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/value"
)

// kinds gives each kind of item its icons: in a list of completions, and in an outline.
var kinds = [...]struct {
	completion protocol.CompletionItemKind
	symbol     protocol.SymbolKind
}{
	assist.Keyword:  {protocol.CompletionItemKindKeyword, protocol.SymbolKindKey},
	assist.Key:      {protocol.CompletionItemKindProperty, protocol.SymbolKindKey},
	assist.Variable: {protocol.CompletionItemKindVariable, protocol.SymbolKindVariable},
	assist.Constant: {protocol.CompletionItemKindConstant, protocol.SymbolKindConstant},
	assist.Function: {protocol.CompletionItemKindFunction, protocol.SymbolKindFunction},
	assist.Method:   {protocol.CompletionItemKindMethod, protocol.SymbolKindMethod},
	assist.Field:    {protocol.CompletionItemKindField, protocol.SymbolKindField},
	assist.Record:   {protocol.CompletionItemKindStruct, protocol.SymbolKindStruct},
	assist.Enum:     {protocol.CompletionItemKindEnum, protocol.SymbolKindEnum},
	assist.Variant:  {protocol.CompletionItemKindEnumMember, protocol.SymbolKindEnumMember},
	assist.Module:   {protocol.CompletionItemKindModule, protocol.SymbolKindModule},
	assist.Agent:    {protocol.CompletionItemKindClass, protocol.SymbolKindClass},
	assist.Handler:  {protocol.CompletionItemKindEvent, protocol.SymbolKindEvent},
	assist.Block:    {protocol.CompletionItemKindProperty, protocol.SymbolKindObject},
}

func (s *server) view(id protocol.TextDocumentIdentifier) (*assist.View, ruler, error) {
	d, err := s.document(id)
	if err != nil {
		return nil, ruler{}, err
	}
	view, err := s.workspace.View(d.path)
	return view, s.rulerOfDocument(d), err
}

func (s *server) hover(params protocol.TextDocumentPositionParams) (*protocol.Hover, error) {
	view, ruler, err := s.view(params.TextDocument)
	if err != nil {
		return nil, err
	}
	item, name := view.Describe(ruler.offset(params.Position))
	if item == nil {
		return nil, nil
	}
	contents := protocol.MarkupContent{Kind: protocol.MarkupKindMarkdown, Value: hoverText(item)}
	return &protocol.Hover{Contents: contents, Range: new(ruler.rangeOf(name))}, nil
}

// markup matches what could turn a program's own text into a link, an image, a tag or emphasis.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&#|~]")

func hoverText(item *assist.Item) string {
	signature, fence := value.Clip(item.Signature, maxText), "```"
	for strings.Contains(signature, fence) {
		fence += "`"
	}
	doc := markup.ReplaceAllString(item.Doc, `\$0`)
	return strings.TrimSpace(fence + "orchard\n" + signature + "\n" + fence + "\n" + doc)
}

func (s *server) definition(params protocol.TextDocumentPositionParams) (*protocol.Location, error) {
	view, ruler, err := s.view(params.TextDocument)
	if err != nil {
		return nil, err
	}
	item, _ := view.Describe(ruler.offset(params.Position))
	if item == nil {
		return nil, nil
	}
	file, at := item.Definition()
	if file == nil {
		return nil, nil
	}
	return &protocol.Location{URI: s.uriOf(file.Path), Range: s.rulerOf(file).rangeOf(at)}, nil
}

func (s *server) completion(params protocol.TextDocumentPositionParams) ([]protocol.CompletionItem, error) {
	d, err := s.document(params.TextDocument)
	if err != nil {
		return nil, err
	}
	ruler := s.rulerOfDocument(d)
	items, word, err := s.workspace.Complete(ruler.File, ruler.offset(params.Position))
	if err != nil {
		return nil, err
	}
	replaced, completions := ruler.rangeOf(word), []protocol.CompletionItem{}
	for _, item := range items {
		completion := protocol.CompletionItem{
			Label:    item.Name,
			Kind:     &kinds[item.Kind].completion,
			Detail:   detail(item),
			TextEdit: protocol.TextEdit{Range: replaced, NewText: item.Name},
		}
		if item.Doc != "" {
			completion.Documentation = item.Doc
		}
		completions = append(completions, completion)
	}
	return completions, nil
}

func detail(item *assist.Item) *string {
	if item.Signature == "" {
		return nil
	}
	return new(value.Clip(item.Signature, maxText))
}

func (s *server) symbols(params protocol.DocumentSymbolParams) ([]protocol.DocumentSymbol, error) {
	view, ruler, err := s.view(params.TextDocument)
	if err != nil {
		return nil, err
	}
	return outline(view.Outline, ruler), nil
}

func outline(items []*assist.Item, r ruler) []protocol.DocumentSymbol {
	symbols := []protocol.DocumentSymbol{}
	for _, item := range items {
		if item.Name == "" { // the protocol forbids it
			continue
		}
		symbols = append(symbols, protocol.DocumentSymbol{
			Name:           item.Name,
			Detail:         detail(item),
			Kind:           kinds[item.Kind].symbol,
			Range:          r.rangeOf(item.Extent),
			SelectionRange: r.rangeOf(item.At),
			Children:       outline(item.Children, r),
		})
	}
	return symbols
}

// formatting changes nothing in a file with syntax errors, which the editor shows already.
func (s *server) formatting(params protocol.DocumentFormattingParams) ([]protocol.TextEdit, error) {
	d, err := s.document(params.TextDocument)
	if err != nil {
		return nil, err
	}
	formatted, problems := compiler.Format(d.path, []byte(d.text))
	if len(problems) > 0 || string(formatted) == d.text {
		return []protocol.TextEdit{}, nil
	}
	ruler := s.rulerOfDocument(d)
	everything := ruler.rangeOf(source.Span{End: len(ruler.Text)})
	everything.Start = protocol.Position{} // before a BOM too
	return []protocol.TextEdit{{Range: everything, NewText: string(formatted)}}, nil
}
