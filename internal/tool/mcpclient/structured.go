package mcpclient

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// wrapperDepth is how deep servers put what their text repeats, as in {"result": [ITEM, ...]}.
const wrapperDepth = 2

// withText gives a result that has structured content. Code gets that content, with the text aside.
// A model also gets those parts of the text that the content does not repeat.
func withText(ctx context.Context, structured json.RawMessage, texts []string) (json.RawMessage, error) {
	env := toolenv.From(ctx)
	parsed, err := value.ParseExact(structured)
	if err != nil {
		return nil, err
	}
	if !env.ForModel {
		if _, hasOwn := parsed.Lookup(value.ContentField); env.Aside != nil && !hasOwn {
			env.Aside.Content = strings.Join(texts, "\n")
		}
		return structured, nil
	}
	held := map[string]bool{"": true}
	noteParts(held, parsed, wrapperDepth)
	news := slices.DeleteFunc(texts, func(text string) bool {
		repeated, notJSON := value.ParseExact([]byte(text))
		return held[text] || notJSON == nil && held[repeated.String()]
	})
	if len(news) == 0 {
		return structured, nil
	}
	// The content is printed anew, so that redaction need not know how the server escapes its strings.
	return json.Marshal(strings.Join(append(news, parsed.String()), "\n"))
}

func noteParts(held map[string]bool, v value.Value, depth int) {
	held[v.String()] = true
	if depth == 0 {
		return
	}
	for _, item := range v.Items() {
		noteParts(held, item, depth-1)
	}
}
