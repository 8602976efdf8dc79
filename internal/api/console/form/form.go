// Package form makes a form's fields from a JSON Schema, and JSON from what was typed into them.
// A value that was not changed keeps its very bytes, and one that no plain control can hold is shown as JSON.
package form

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/api/unseen"
)

// Control is the way in which a field is filled in.
type Control string

// The controls.
const (
	Text    Control = "text" // of any number of lines
	Word    Control = "word" // a text with a pattern, such as a duration
	Integer Control = "integer"
	Number  Control = "number"
	Money   Control = "money"
	YesNo   Control = "yesno"
	Choice  Control = "choice"
	Record  Control = "record"
	List    Control = "list"
	JSON    Control = "json"
	File    Control = "file" // Read leaves these two to its caller
	Files   Control = "files"
)

const (
	spareItems = 5   // the empty places after a list's items
	maxFields  = 200 // beyond these, a record or a list is shown as JSON
)

// Field is one value of a form.
type Field struct {
	Name     string // of its control, and unique on a page
	Label    string
	Help     string
	Control  Control
	Optional bool     // it may be left empty
	Options  []string // of a Choice
	Fields   []*Field // of a Record or a List
	Text     string   // what the control holds
	Problem  string

	// Switch labels a checkbox that says whether the value is there at all, and On is its state.
	Switch string
	On     bool

	key      string          // in its record
	original json.RawMessage // nil if it had no value
	initial  string          // the Text that stands for original
	nullable bool
	crlf     bool // its lines end in CR LF
	mustFill bool // an empty text is taken for an oversight
}

// Form is the fields of one value, or of a call's arguments.
type Form struct {
	Fields []*Field

	single bool // its one field is the whole value
	edits  bool
}

// ForValue makes an empty form for a value. The prefix begins the name of each control.
func ForValue(prefix, label string, valueSchema json.RawMessage) *Form {
	field := new(builder).field(prefix+".value", label, parseSchema(valueSchema), nil)
	field.mustFill = true
	return &Form{Fields: []*Field{field}, single: true}
}

// ForArguments makes a form for a call's arguments, filled with their defaults. Those named are given as files.
func ForArguments(prefix string, argumentsSchema json.RawMessage, uploads []string) *Form {
	s := parseSchema(argumentsSchema)
	properties, _ := membersOf(s.Properties)
	fields := new(builder).properties(prefix, s, nil)
	for _, field := range fields {
		field.mustFill = !field.Optional && field.original == nil
		if slices.Contains(uploads, field.key) {
			field.takeFiles(parseSchema(lookUp(properties, field.key)))
		}
	}
	return &Form{Fields: fields}
}

func (f *Field) takeFiles(s schema) {
	f.Control, f.Fields, f.Switch, f.Optional = File, nil, "", !f.mustFill
	if s, _ = s.withoutNull(); s.is("array") {
		f.Control = Files
	}
}

// ForEdits makes a form that is filled with a call's proposed arguments. It gives nil unless it can show them all.
func ForEdits(prefix string, argumentsSchema, proposed json.RawMessage) *Form {
	s := parseSchema(argumentsSchema)
	members, _ := membersOf(proposed)
	if len(members) == 0 || !s.describes(proposed) {
		return nil
	}
	return &Form{Fields: new(builder).properties(prefix, s, members), edits: true}
}

// describes reports whether the schema has a property for each key of an object.
func (s schema) describes(object json.RawMessage) bool {
	properties, _ := membersOf(s.Properties)
	members, isObject := membersOf(object)
	return isObject && !slices.ContainsFunc(members, func(m member) bool { return lookUp(properties, m.name) == nil })
}

type builder struct{ fields int }

func (b *builder) properties(prefix string, s schema, values []member) (fields []*Field) {
	properties, _ := membersOf(s.Properties)
	for _, property := range properties {
		described, value := parseSchema(property.value), lookUp(values, property.name)
		if value == nil {
			value = described.Default
		}
		field := b.field(prefix+"."+property.name, strings.ReplaceAll(property.name, "_", " "), described, value)
		field.key = property.name
		field.Optional = field.nullable || value == nil && !slices.Contains(s.Required, property.name)
		fields = append(fields, field)
	}
	return fields
}

func (b *builder) field(name, label string, s schema, value json.RawMessage) *Field {
	b.fields++
	s, nullable := s.withoutNull()
	f := &Field{Name: name, Label: label, Help: s.Description, Optional: nullable, original: value, nullable: nullable}
	if !b.fill(f, s) {
		f.Control, f.Fields, f.Text = JSON, nil, ""
		if isGiven(value) {
			f.Text = readableJSON(value)
		}
	}
	if nullable && f.IsGroup() {
		f.Switch, f.On = "Give a value", isGiven(value)
	}
	f.initial = f.Text
	return f
}

// fill chooses a field's control, and reports false if only JSON will do.
func (b *builder) fill(f *Field, s schema) bool {
	given := isGiven(f.original)
	switch {
	case s.isMoney():
		f.Control = Money
		if given {
			f.Text = withDollar(strings.Trim(string(f.original), `"`))
		}
		return true
	case s.is("string"):
		return f.fillText(s)
	case s.is("boolean"):
		f.Control = YesNo
	case s.is("integer"):
		f.Control = Integer
	case s.is("number"):
		f.Control = Number
	case b.fields > maxFields:
		return false
	case s.is("object") && s.Properties != nil && (!given || s.describes(f.original)):
		values, _ := membersOf(f.original)
		f.Control, f.Fields = Record, b.properties(f.Name, s, values)
		return true
	case s.is("array") && s.Items != nil:
		return b.fillList(f, *s.Items)
	default:
		return false
	}
	if given {
		f.Text = string(f.original)
	}
	return true
}

func (f *Field) fillText(s schema) bool {
	if isGiven(f.original) && json.Unmarshal(f.original, &f.Text) != nil {
		return false
	}
	switch {
	case s.Enum != nil:
		f.Control, f.Options = Choice, s.Enum
		return f.Text == "" || slices.Contains(s.Enum, f.Text)
	case s.Pattern != "":
		f.Control = Word
		return true
	}
	// A text area has one kind of line ending, and shows no hidden character.
	pairs := strings.Count(f.Text, "\r\n")
	f.crlf = pairs > 0 && pairs == strings.Count(f.Text, "\n")
	if f.crlf {
		f.Text = strings.ReplaceAll(f.Text, "\r\n", "\n")
	}
	f.Control = Text
	return !strings.Contains(f.Text, "\r") && unseen.Escape(f.Text) == f.Text
}

func (b *builder) fillList(f *Field, item schema) bool {
	var items []json.RawMessage
	if f.original != nil && json.Unmarshal(f.original, &items) != nil || b.fields+len(items) > maxFields {
		return false
	}
	f.Control = List
	for i, value := range append(items, make([]json.RawMessage, spareItems)...) {
		field := b.field(f.Name+"."+strconv.Itoa(i), fmt.Sprintf("item %d", i+1), item, value)
		if field.Switch != "" { // One checkbox cannot tell a null item from none.
			return false
		}
		field.Switch, field.On = "Include", value != nil
		f.Fields = append(f.Fields, field)
	}
	return true
}

// IsGroup reports whether the field is made of others.
func (f *Field) IsGroup() bool { return f.Control == Record || f.Control == List }

// Given reports whether the field began with a value that is not null.
func (f *Field) Given() bool { return isGiven(f.original) }

// Spare reports whether the field began with no value at all, as the places after a list's items do.
func (f *Field) Spare() bool { return f.original == nil }

// Initial is the text of the value with which the field began.
func (f *Field) Initial() string { return f.initial }

// Rows is the height of a text area.
func (f *Field) Rows() int {
	const most = 20
	return min(strings.Count(f.Text, "\n")+1, most)
}

func withDollar(amount string) string {
	digits, negative := strings.CutPrefix(amount, "-")
	if digits = "$" + strings.TrimPrefix(digits, "$"); negative {
		return "-" + digits
	}
	return digits
}

// readableJSON indents a value, and writes its hidden characters as escapes. It changes no digit.
func readableJSON(value json.RawMessage) string {
	var indented bytes.Buffer
	_ = json.Indent(&indented, value, "", "  ") // It is part of a document that has been parsed.
	return unseen.Escape(indented.String())
}
