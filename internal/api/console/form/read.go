package form

import (
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// ErrMisfit says that some fields have a Problem.
var ErrMisfit = errors.New("what was typed does not fit")

var (
	integer = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
	number  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
	amount  = regexp.MustCompile(`^-?\$?\d+(\.\d+)?$`)
	// secretName is what a request shows in place of a secret.
	secretName = regexp.MustCompile(`«[A-Z_][A-Z0-9_]*»`)
)

// Read puts what was posted into the fields, and gives the value.
// Of arguments it gives only those that differ from what the form began with, or nil if none do.
func (form *Form) Read(posted url.Values) (json.RawMessage, error) {
	r := reader{posted: posted}
	var whole json.RawMessage
	var changes []member
	for _, f := range form.Fields {
		value, changed := r.read(f)
		if changed && form.edits && secretName.Match(value) && secretName.Match(f.original) {
			r.refuse(f, "This holds a secret, which an edit would replace with its name. Leave it as it was, or deny the request.")
		}
		if changed && value != nil {
			changes = append(changes, member{f.key, value})
		}
		whole = value
	}
	switch {
	case r.refused:
		return nil, ErrMisfit
	case form.single && whole == nil:
		return json.RawMessage(null), nil
	case form.single:
		return whole, nil
	case changes == nil:
		return nil, nil
	}
	return objectOf(changes), nil
}

type reader struct {
	posted  url.Values
	refused bool
}

func (r *reader) refuse(f *Field, problem string) {
	f.Problem, r.refused = problem, true
}

// read gives nil for a value that is left out.
func (r *reader) read(f *Field) (value json.RawMessage, changed bool) {
	if f.Control == File || f.Control == Files {
		return nil, false
	}
	if f.Switch != "" {
		if f.On = r.posted.Has(f.Name + ":on"); !f.On {
			return f.none()
		}
	}
	if f.IsGroup() {
		return r.readGroup(f)
	}
	if r.posted.Has(f.Name) {
		f.Text = strings.ReplaceAll(r.posted.Get(f.Name), "\r\n", "\n")
	}
	if f.Text == f.initial && f.original != nil {
		return f.original, false
	}
	text := f.Text
	if f.Control != Text {
		text = strings.TrimSpace(text)
	}
	switch {
	case text == "" && f.Optional:
		return f.none()
	case text == "" && (f.Control != Text || f.mustFill):
		r.refuse(f, "This needs a value.")
		return nil, true
	}
	value, problem := f.encode(text)
	if problem != "" {
		r.refuse(f, problem)
	}
	return value, true
}

// none is the value of a field that is empty or switched off.
func (f *Field) none() (value json.RawMessage, changed bool) {
	if !f.Given() {
		return f.original, false
	}
	return json.RawMessage(null), true
}

func (r *reader) readGroup(f *Field) (value json.RawMessage, changed bool) {
	var members []member
	var items []json.RawMessage
	for _, part := range f.Fields {
		value, partChanged := r.read(part)
		changed = changed || partChanged || f.Control == List && part.On == part.Spare()
		switch {
		case f.Control == Record && value != nil:
			members = append(members, member{part.key, value})
		case f.Control == List && part.On && value == nil:
			items = append(items, json.RawMessage(null))
		case f.Control == List && part.On:
			items = append(items, value)
		}
	}
	switch {
	case !changed && f.Given():
		return f.original, false
	case f.Control == List:
		return enclose("[", items, "]"), true
	}
	return objectOf(members), true
}

// encode passes on digits as they were typed, and never by way of a float.
func (f *Field) encode(text string) (value json.RawMessage, problem string) {
	switch f.Control {
	case Integer:
		return ifFits(integer.MatchString(text), json.RawMessage(text), "Write a whole number, such as 17.")
	case Number:
		return ifFits(number.MatchString(text), json.RawMessage(text), "Write a number, such as 0.5, with no commas.")
	case Money:
		return ifFits(amount.MatchString(text), quote(withDollar(text)), "Write an amount, such as $1250.50, with no commas.")
	case YesNo:
		return ifFits(text == "true" || text == "false", json.RawMessage(text), "Choose yes or no.")
	case Choice:
		return ifFits(slices.Contains(f.Options, text), quote(text), "Choose one of these.")
	case JSON:
		return ifFits(json.Valid([]byte(text)), json.RawMessage(text), `Write JSON, in which a text has "quotes".`)
	case Text, Word, Record, List, File, Files:
	}
	if f.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return quote(text), ""
}

func ifFits(fits bool, value json.RawMessage, problem string) (json.RawMessage, string) {
	if !fits {
		return nil, problem
	}
	return value, ""
}
