package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// part is a piece of a result's content, or the resource inside one.
type part struct {
	Type, Text, MIMEType, URI, Name string
	Data, Blob                      string // in base64
	Resource                        *part
}

// readResult gives a call's structured content, or else its text.
func readResult(ctx context.Context, raw json.RawMessage) (json.RawMessage, error) {
	var result struct {
		Content           []part
		StructuredContent json.RawMessage
		IsError           bool
		ResultType        string
	}
	if err := json.Unmarshal(raw, &result); err != nil {
		return nil, fmt.Errorf("the MCP server's result cannot be read: %w", err)
	}
	texts := make([]string, len(result.Content))
	repeatsBinary := false
	for i, p := range result.Content {
		texts[i] = p.text()
		if binary := cmp.Or(p.Resource, &p); binary.Data+binary.Blob != "" {
			repeatsBinary = repeatsBinary || bytes.Contains(result.StructuredContent, []byte(binary.Data+binary.Blob))
		}
	}
	text, structured := strings.Join(texts, "\n"), string(result.StructuredContent)
	switch {
	case result.ResultType == "input_required":
		return nil, errors.New("the MCP tool asks for more input, which orch cannot give")
	case result.IsError:
		return nil, errors.New(cmp.Or(text, structured, "the MCP tool failed and gave no reason"))
	case structured != "" && structured != "null" && !repeatsBinary:
		return withText(ctx, result.StructuredContent, texts)
	}
	return json.Marshal(text)
}

func (p part) text() string {
	if p.Resource != nil {
		p = *p.Resource
	}
	if p.Type == "text" || p.Text != "" {
		return p.Text
	}
	facts := strings.Join(strings.Fields(cmp.Or(p.Type, "resource")+" "+p.Name+" "+p.URI+" "+p.MIMEType), " ")
	if encoded := strings.TrimRight(p.Data+p.Blob, "="); encoded != "" {
		return fmt.Sprintf("[%s, %d bytes, not shown]", facts, len(encoded)*3/4)
	}
	return "[" + facts + "]"
}
