package effect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// MaxEventName is the longest name of an event, in bytes.
const MaxEventName = 200

// letterForm has the fields that a kind of letter takes besides by and ref, those that it needs first.
type letterForm struct {
	fields  []string
	needed  int
	example string
}

var letterForms = map[LetterKind]letterForm{
	ApprovalLetter: {[]string{"id", "approve", "set", "reason"}, 2, `{"id": "a3", "approve": true}`},
	AnswerLetter:   {[]string{"id", "value"}, 2, `{"id": "a3", "value": 17}`},
	EventLetter:    {[]string{"name", "value", "id"}, 1, `{"name": "payment", "value": 17}`},
	SteerLetter:    {[]string{"text", "id", "once"}, 1, `{"text": "use the other address"}`},
	StopLetter:     {[]string{"reason"}, 0, `{}`},
}

// ReadLetter reads the argument of a signal or an Update. If that is of no use, the letter's Fault says why.
func ReadLetter(kind LetterKind, data []byte) Letter {
	l := Letter{Kind: kind}
	l.Fault = l.read(data)
	if kind == StopLetter {
		l.Fault = "" // Whatever came with it, somebody wants the run to stop.
	}
	return l
}

func (l *Letter) read(data []byte) (fault string) {
	form := letterForms[l.Kind]
	if len(data) > MaxLetterBytes {
		return fmt.Sprintf("it has %d bytes, and may have at most %d", len(data), MaxLetterBytes)
	}
	parsed, err := value.ParseJSON(data)
	if err == nil && l.Kind == SteerLetter && parsed.Kind() == value.KindStr {
		l.Text = parsed.Str()
		return ""
	}
	var written map[string]JSON
	if err != nil || !parsed.HasFields() || json.Unmarshal(data, &written) != nil {
		return fmt.Sprintf("%s takes a JSON object such as %s", l.Kind, form.example)
	}
	var given []string
	for _, e := range parsed.Entries() {
		field := strings.ToLower(e.Key)
		switch {
		case field == "by" || field == "ref" || slices.Contains(form.fields, field):
			if !e.Value.IsNull() || field == "value" {
				given = append(given, field)
				fault = cmp.Or(fault, l.take(field, e.Value, written[e.Key]))
			}
		case l.Kind == ApprovalLetter: // Release 1 let senders add their own.
			l.Strays = appendKeys(append(l.Strays, e.Key), e.Value)
		default:
			fault = cmp.Or(fault, fmt.Sprintf("%s has no field %q; it takes an object such as %s", l.Kind, value.Clip(e.Key, 60), form.example))
		}
	}
	for _, field := range form.fields[:form.needed] {
		if !slices.Contains(given, field) {
			fault = cmp.Or(fault, fmt.Sprintf("%s needs the field %q, as in %s", l.Kind, field, form.example))
		}
	}
	return fault
}

func (l *Letter) take(field string, v value.Value, written JSON) (fault string) {
	texts := map[string]*string{"id": &l.ID, "reason": &l.Reason, "name": &l.Name, "text": &l.Text, "by": &l.By, "ref": &l.Ref}
	switch {
	case field == "value":
		l.Value = written
	case (field == "approve" || field == "once") && v.Kind() != value.KindBool:
		return fmt.Sprintf("%q must be true or false, without quotes", field)
	case field == "approve":
		l.Approve = new(v.Truthy())
	case field == "once":
		l.Once = v.Truthy()
	case field == "set" && !v.HasFields():
		return `"set" must be an object of arguments, such as {"amount": "$40"}`
	case field == "set":
		if v.Len() > 0 {
			l.Set = written
		}
	case field == "id" && v.IsNumber():
		l.ID = string(written)
	case v.Kind() == value.KindStr:
		*texts[field] = v.Str()
	default:
		return fmt.Sprintf("%q must be a string", field)
	}
	return ""
}

func appendKeys(keys []string, v value.Value) []string {
	if v.HasFields() {
		keys = append(keys, v.Keys()...)
	}
	if v.HasFields() || v.Kind() == value.KindList {
		for _, item := range v.Items() {
			keys = appendKeys(keys, item)
		}
	}
	return keys
}

// IsAnswer reports whether the letter is meant to end a request.
func (l Letter) IsAnswer() bool { return l.Kind == ApprovalLetter || l.Kind == AnswerLetter }
