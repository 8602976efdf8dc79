package ir

import "github.com/orchard/orchard/internal/core/value"

// FileTypeName names the built-in record that refers to an image or a PDF. A program has it among its Types only if it uses it.
const FileTypeName = "file"

// FileFields are that record's fields, which are those of an effect.File.
func FileFields() []Field {
	text, number := Type{Kind: TypeStr}, Type{Kind: TypeInt}
	fields := []Field{{Name: "name", Type: text}, {Name: "type", Type: text}, {Name: "size", Type: number}, {Name: "hash", Type: text}}
	for _, name := range []string{"width", "height", "pages", "text_size"} {
		fields = append(fields, Field{Name: name, Type: number, HasDefault: true, Default: value.Int(0)})
	}
	return fields
}

// IsFile reports whether t is the built-in record, and not a program's own type of that name.
func (p *Program) IsFile(t Type) bool { return t.Kind == TypeRecord && p.Types[t.Def].IsFile }
