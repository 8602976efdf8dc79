package assist

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/source"
)

// cursor is put in place of the word being typed. Nothing has that name, so the parser or the
// checker looks for a name to suggest, and the names that it looks among are the completions.
const cursor = "orchard_cursor__"

// endings finish what the cursor may be the start of. The first that gives completions is taken.
var endings = []string{
	"",      // a name
	": 0",   // a key
	" => 0", // a pattern
	` ""`,   // the type of a gen
	" = 0",  // the type of a variable
	"}",     // an interpolation
	`}"`,    // one in a string that is still open
}

// codeWords are the keywords that can start a statement or an expression, or join two.
var codeWords = strings.Fields(`and ask await break budget catch continue delegate else emit false finally for forget gen halt if let
	match not null or parallel receive remember repeat reply retry return spawn state throw true try until var while with`)

// Complete gives what could be written at offset in file, and the word there that it would replace.
func (w Workspace) Complete(file *source.File, offset int) ([]*Item, source.Span, error) {
	word := wordAt(file.Text, offset)
	if word.Start < word.End && isDigit(file.Text[word.Start]) {
		return nil, word, nil
	}
	for _, ending := range endings {
		items, isArgument, err := w.try(file, word, ending)
		if err != nil {
			return nil, word, err
		}
		if isArgument {
			// This may also be the start of a label. A failure to read that only means that there are none.
			labels, _, _ := w.try(file, word, ": 0")
			items = append(labels, items...)
		}
		if len(items) > 0 {
			return distinct(items), word, nil
		}
	}
	return nil, word, nil
}

// try gives the completions when the word is followed by ending, and reports whether it then is a whole argument.
func (w Workspace) try(file *source.File, word source.Span, ending string) (items []*Item, isArgument bool, err error) {
	read := w.ReadFile
	w.ReadFile = func(path string) ([]byte, error) {
		if path == file.Path {
			return []byte(file.Text[:word.Start] + cursor + ending + file.Text[word.End:]), nil
		}
		return read(path)
	}
	v, err := w.View(file.Path)
	if err != nil {
		return nil, false, err
	}
	at, _ := v.spotAt(word.Start + 1)
	if field, ok := at.parent.(*ast.Field); ok {
		isArgument = field.Name == nil && field.Value == at.name
	}
	return v.completions(at), isArgument, nil
}

func (v *View) completions(at spot) []*Item {
	switch parent := at.parent.(type) {
	case *ast.Member:
		if parent.Name == at.name {
			return v.membersOf(parent.X)
		}
	case *ast.Type:
		return v.expectedAs(Record)
	case *ast.Use:
		return v.expectedAs(Module)
	case *ast.Field:
		if parent.Name == at.name {
			return append(slices.Clone(v.labelsOf(at.grandparent)), v.expectedAs(Key)...)
		}
	case nil: // the parser itself wanted another word
		return v.expectedAs(Keyword)
	}
	if len(v.notes.Visible) == 0 {
		return v.expectedAs(Key)
	}
	var items []*Item
	for _, s := range v.notes.Visible {
		if item := v.symbol(s, nil); item != nil {
			items = append(items, item)
		}
	}
	return append(items, words(Keyword, codeWords)...)
}

func (v *View) membersOf(x ast.Expr) []*Item {
	var items []*Item
	if owner := v.info.Symbols[x]; owner != nil {
		for _, s := range owner.Members() {
			items = append(items, v.symbol(s, nil))
		}
	}
	if len(items) == 0 {
		items = v.membersOfValue(x)
	}
	if len(items) == 0 {
		items = v.expectedAs(Field)
	}
	return items
}

func (v *View) expectedAs(kind Kind) []*Item { return words(kind, v.expected) }

func words(kind Kind, names []string) (items []*Item) {
	for _, name := range names {
		items = append(items, &Item{Name: name, Kind: kind})
	}
	return items
}

// distinct sorts items by name, and keeps the first of each name.
func distinct(items []*Item) []*Item {
	items = slices.DeleteFunc(items, func(item *Item) bool { return item.Name == "" || item.Name == cursor })
	slices.SortStableFunc(items, func(a, b *Item) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(items, func(a, b *Item) bool { return a.Name == b.Name })
}

func wordAt(text string, offset int) source.Span {
	word := source.Span{Start: offset, End: offset}
	for word.Start > 0 && isWordByte(text[word.Start-1]) {
		word.Start--
	}
	for word.End < len(text) && isWordByte(text[word.End]) {
		word.End++
	}
	return word
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return c == '_' || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
