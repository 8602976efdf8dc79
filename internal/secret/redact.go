package secret

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// minLength is the fewest characters that are redacted; shorter values occur by chance.
const minLength = 6

// Redactor replaces the values of secrets by «NAME». Redacting twice changes nothing more.
// A nil Redactor changes nothing.
type Redactor struct {
	rules map[byte][]rule // by the first byte of their text, longest first
	opens [256]bool       // the keys of rules, which are quicker to test here
	// values has, by name, each text that is long enough to be redacted, even if it has been revealed.
	values map[string]string

	mu       sync.Mutex
	replaced map[string]bool
}

func newRedactor() *Redactor {
	return &Redactor{rules: map[byte][]rule{}, values: map[string]string{}, replaced: map[string]bool{}}
}

func (r *Redactor) startingWith(first byte) []rule {
	if r == nil || !r.opens[first] {
		return nil
	}
	return r.rules[first]
}

type rule struct{ text, placeholder, name string }

// Redactor covers the program's variables and every provider's key, but for those revealed.
func (e *Env) Redactor(revealed []string) *Redactor {
	public := map[string]bool{}
	for _, name := range revealed {
		text, _ := e.find(name)
		public[text] = true
	}
	r := newRedactor()
	for _, name := range slices.Concat(e.names, ir.ProviderKeyVariables()) {
		text, _ := e.find(name)
		// Headers and shells drop the space around a value.
		trimmed := strings.TrimSpace(text)
		if utf8.RuneCountInString(trimmed) < minLength {
			continue
		}
		r.values[name] = trimmed
		if !public[text] {
			r.add(name, trimmed)
		}
	}
	return r
}

func (r *Redactor) add(name, text string) {
	placeholder := value.Placeholder(name)
	for _, spelling := range append(spellings(text), placeholder) {
		r.rules[spelling[0]] = append(r.rules[spelling[0]], rule{spelling, placeholder, name})
		r.opens[spelling[0]] = true
	}
	for _, rules := range r.rules {
		slices.SortStableFunc(rules, func(a, b rule) int { return len(b.text) - len(a.text) })
	}
}

// Text redacts text.
func (r *Redactor) Text(text string) string {
	clean, _ := r.scan(text, false)
	return clean
}

// scan redacts text. If more is to come, it holds back an end that may be the start of a secret.
func (r *Redactor) scan(text string, more bool) (clean, held string) {
	var out strings.Builder
	copied, at := 0, 0
scanning:
	for at < len(text) {
		for _, rule := range r.startingWith(text[at]) {
			rest := text[at:]
			if strings.HasPrefix(rest, rule.text) {
				out.WriteString(text[copied:at])
				out.WriteString(rule.placeholder)
				if rule.text != rule.placeholder {
					r.noteReplaced(rule.name)
				}
				at += len(rule.text)
				copied = at
				continue scanning
			}
			if more && strings.HasPrefix(rule.text, rest) {
				break scanning
			}
		}
		at++
	}
	if copied == 0 {
		return text[:at], text[at:]
	}
	out.WriteString(text[copied:at])
	return out.String(), text[at:]
}

// JSON redacts the strings, keys and numbers of JSON however they are escaped, and changes nothing else.
func (r *Redactor) JSON(data json.RawMessage) json.RawMessage {
	if r == nil || len(r.rules) == 0 || len(data) == 0 {
		return data
	}
	if !json.Valid(data) {
		return json.RawMessage(r.Text(string(data)))
	}
	var out []byte
	copied := 0
	for at := 0; at < len(data); {
		token, text := nextToken(data[at:])
		if clean := r.Text(text); clean != text {
			out = append(out, data[copied:at]...)
			out = append(out, `"`+escapeJSON(clean, false)+`"`...)
			copied = at + len(token)
		}
		at += len(token)
	}
	if copied == 0 {
		return data // most results hold no secret, and need no copy
	}
	return append(out, data[copied:]...)
}

// nextToken takes from valid JSON a string or a number with its text, or else one byte.
func nextToken(data []byte) (token []byte, text string) {
	switch first := data[0]; {
	case first == '"':
		end := 1
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		_ = json.Unmarshal(data[:end+1], &text) // it is known to be a string
		return data[:end+1], text
	case first == '-' || '0' <= first && first <= '9':
		token = data[:len(data)-len(bytes.TrimLeft(data, "+-.eE0123456789"))]
		return token, string(token)
	}
	return data[:1], ""
}

// Stream redacts text that arrives in pieces, which may split a secret.
type Stream struct {
	redactor *Redactor
	held     string
}

// Stream starts a stream.
func (r *Redactor) Stream() *Stream { return &Stream{redactor: r} }

// Next takes a piece, and gives the text that is now safe to show.
func (s *Stream) Next(piece string) (clean string) {
	clean, s.held = s.redactor.scan(s.held+piece, true)
	return clean
}

// Rest gives what was held back, once the text is complete.
func (s *Stream) Rest() string { return s.redactor.Text(s.held) }
