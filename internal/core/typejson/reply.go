package typejson

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// FromReply reads a model's reply as a t. The value may stand in a code fence,
// in prose, or after a think block.
func FromReply(p *ir.Program, t ir.Type, reply string) (value.Value, error) {
	return readReply(p, t, reply, Coerce)
}

type coercion func(*ir.Program, ir.Type, value.Value) (value.Value, error)

func readReply(p *ir.Program, t ir.Type, reply string, coerce coercion) (value.Value, error) {
	wantsText := t.Kind == ir.TypeStr || t.Kind == ir.TypeBytes
	text := withoutThinking(reply, wantsText)
	whole, notJSON := value.ParseWritten([]byte(text))
	if wantsText {
		if notJSON == nil && (whole.Kind() == value.KindStr || (whole.IsNull() && t.Optional)) {
			return whole, nil
		}
		return value.Str(text), nil
	}
	if notJSON == nil {
		return coerce(p, t, whole)
	}
	pieces := embedded(text)
	likely := slices.DeleteFunc(slices.Clone(pieces), incidental.MatchString)
	var first error
	for _, candidate := range slices.Concat(fenced(text), likely, pieces, []string{text}) {
		v, err := value.ParseWritten([]byte(candidate))
		if err != nil {
			if !isWord(t.Kind) {
				continue
			}
			v = value.Str(candidate)
		}
		if v, err = coerce(p, t, v); err == nil {
			return v, nil
		} else if first == nil {
			first = err
		}
	}
	if first == nil {
		first = notJSON
	}
	return value.Null, first
}

// incidental matches the JSON that prose has by chance, a citation or a checkbox, which is tried last.
var incidental = regexp.MustCompile(`^(\[ ?\]|\{ ?\}|\[\d{1,3}\])$`)

// isWord reports whether a value of this kind may be written without JSON's quotes.
func isWord(kind ir.TypeKind) bool {
	return kind != ir.TypeAny && kind != ir.TypeJSON && kind != ir.TypeList && kind != ir.TypeMap && kind != ir.TypeRecord
}

// withoutThinking also drops words before a think block, unless they may be part of the answer.
func withoutThinking(reply string, wantsText bool) string {
	text := strings.TrimSpace(reply)
	for _, tag := range []string{"think", "thinking", "reasoning"} {
		before, after, closed := strings.Cut(text, "</"+tag+">")
		lead, _, found := strings.Cut(before, "<"+tag+">")
		opened := found && (lead == "" || !wantsText && closed && strings.TrimSpace(after) != "" && !strings.ContainsAny(lead, "{[\"`"))
		switch {
		case opened:
			return strings.TrimSpace(after)
		// Some chat templates put the opening tag in the prompt. A line break
		// beside the closing tag shows that it is not inside a JSON string.
		case closed && (strings.HasSuffix(before, "\n") || strings.HasPrefix(after, "\n")):
			return strings.TrimSpace(after)
		}
	}
	return text
}

func fenced(text string) (bodies []string) {
	pieces := strings.Split(text, "```")
	for i := 1; i < len(pieces); i += 2 {
		body := pieces[i]
		if label, rest, ok := strings.Cut(body, "\n"); ok && !strings.ContainsAny(label, `{["`) && strings.TrimSpace(rest) != "" {
			body = rest
		}
		bodies = append(bodies, strings.TrimSpace(body))
	}
	return bodies
}

const maxCandidates = 1000

// embedded finds the outermost objects and arrays in prose. It never looks
// inside one that is broken, where a part could be mistaken for the whole.
func embedded(text string) (found []string) {
	for range maxCandidates {
		start := strings.IndexAny(text, "{[")
		if start < 0 {
			break
		}
		text = text[start:]
		var raw json.RawMessage
		var syntax *json.SyntaxError
		switch err := json.NewDecoder(strings.NewReader(text)).Decode(&raw); {
		case err == nil:
			found, text = append(found, string(raw)), text[len(raw):]
		case errors.As(err, &syntax):
			text = text[max(int(syntax.Offset)-1, balancedLength(text)):]
		default:
			return found
		}
	}
	return found
}

// balancedLength measures text up to the bracket that closes its first, and is 1 if none does.
func balancedLength(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return 1
}
