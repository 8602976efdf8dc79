package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
)

const (
	maxPages = 1000
	maxName  = 64 // what providers take
)

// listed is a tool as its server describes it.
type listed struct {
	Name, Title, Description string
	InputSchema              json.RawMessage
	Annotations              struct{ ReadOnlyHint, IdempotentHint bool }
}

// Tools lists the server's tools.
func (c *Client) Tools(ctx context.Context) ([]ir.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.server.Patience)
	defer cancel()
	all, err := c.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("the MCP server %s did not list its tools: %w", c.server.Alias, c.carrier.explain(err))
	}
	return describe(c.server.Alias, all), nil
}

func (c *Client) list(ctx context.Context) (all []listed, err error) {
	cursor, size := "", 0
	for range maxPages {
		asking, x := begin(ctx)
		_, err := c.session.ListTools(asking, &mcp.ListToolsParams{Cursor: cursor})
		got := x.outcome()
		if got.result == nil {
			return nil, cmp.Or(c.late(ctx), got.refusal, got.failure, c.wire.blame(err))
		}
		size += len(got.result)
		if size > maxMessage {
			return nil, fmt.Errorf("the list is larger than %d MiB", maxMessage>>20)
		}
		var page struct {
			Tools      []json.RawMessage
			NextCursor string
		}
		if err := json.Unmarshal(got.result, &page); err != nil {
			return nil, fmt.Errorf("the list cannot be read: %w", err)
		}
		all = append(all, readTools(page.Tools)...)
		cursor = page.NextCursor
		if cursor == "" {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}

// unsafeInName includes the hyphen, which providers take but a program could not write.
var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

func describe(alias string, all []listed) []ir.Tool {
	plain := func(remote string) string { return unsafeInName.ReplaceAllString(alias+"_"+remote, "_") }
	seen, claims := map[string]bool{"": true}, map[string]int{}
	all = slices.DeleteFunc(all, func(t listed) bool {
		if seen[t.Name] {
			return true
		}
		seen[t.Name] = true
		claims[plain(t.Name)]++
		return false
	})
	tools := make([]ir.Tool, len(all))
	for i, t := range all {
		name := plain(t.Name)
		if len(name) > maxName || (claims[name] > 1 && name != alias+"_"+t.Name) {
			suffix := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(alias+"_"+t.Name)))
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		tools[i] = ir.Tool{
			Name: name, Remote: t.Name, Description: cmp.Or(t.Description, t.Title, t.Name), Schema: checkable(objectSchema(t.InputSchema)),
			Writes: !t.Annotations.ReadOnlyHint, NeverAgain: !t.Annotations.ReadOnlyHint && !t.Annotations.IdempotentHint,
			External: true, Host: effect.MCPResource + alias,
		}
	}
	return tools
}

// objectSchema adds the type and the properties, without which providers refuse a tool.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var keys map[string]json.RawMessage
	if json.Unmarshal(schema, &keys) != nil || len(keys) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	start := []byte("{")
	if keys["type"] == nil {
		start = append(start, `"type":"object",`...)
	}
	if keys["properties"] == nil {
		start = append(start, `"properties":{},`...)
	}
	return append(start, bytes.TrimSpace(schema)[1:]...)
}
