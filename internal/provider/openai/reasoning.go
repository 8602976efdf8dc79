package openai

import (
	"encoding/json"
	"strings"

	"github.com/orchard/orchard/internal/provider/dialect"
)

// detail is one block of OpenRouter's reasoning_details. A block of text
// streams in fragments, and its signature holds only for the whole.
type detail struct {
	fields dialect.Object
	text   strings.Builder
}

type details []*detail

func textKey(fields dialect.Object) string {
	switch fields.Text("type") {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

func (d *details) add(raw json.RawMessage) {
	fields, isObject := dialect.Parse(raw)
	if !isObject {
		return
	}
	if len(*d) == 0 || !(*d)[len(*d)-1].continuedBy(fields) {
		*d = append(*d, &detail{fields: fields})
	}
	block := (*d)[len(*d)-1]
	if key := textKey(fields); key != "" {
		block.text.WriteString(fields.Text(key))
	}
	for _, field := range fields {
		if present(field.Value) && string(field.Value) != `""` {
			block.fields.Set(field.Key, field.Value)
		}
	}
}

func (b *detail) continuedBy(next dialect.Object) bool {
	return textKey(next) != "" && textKey(next) == textKey(b.fields) &&
		string(next.Get("index")) == string(b.fields.Get("index")) && b.fields.Text("signature") == ""
}

func (d details) blocks() []json.RawMessage {
	var out []json.RawMessage
	for _, block := range d {
		if block.text.Len() > 0 {
			block.fields.Set(textKey(block.fields), dialect.Quote(block.text.String()))
		}
		out = append(out, block.fields.JSON())
	}
	return out
}
