package mcpclient

import (
	"context"
	"encoding/json"

	"github.com/orchard/orchard/internal/core/ir"
)

// Open connects and lists the tools. Every connection must list them, even for a run that knows them already:
// the SDK learns only from the list which arguments go into Mcp-Param-* headers.
func Open(ctx context.Context, server Server) (*Client, error) {
	c, err := Connect(ctx, server)
	if err != nil {
		return nil, err
	}
	if c.listed, err = c.Tools(ctx); err != nil {
		_ = c.Close() // the listing's failure says more
		return nil, err
	}
	return c, nil
}

// Listed gives the tools that Open found.
func (c *Client) Listed() []ir.Tool { return c.listed }

// readTools takes from each entry the fields that have the right type, so that one odd tool does not spoil the list.
// An annotation that cannot be read counts as absent, which is the careful reading.
func readTools(entries []json.RawMessage) (tools []listed) {
	for _, entry := range entries {
		var tool listed
		_ = json.Unmarshal(entry, &tool) // it goes on past a field of the wrong type
		if tool.Name != "" {
			tools = append(tools, tool)
		}
	}
	return tools
}

// listForSDK cuts a page of tools down to what the SDK needs for headers, since it drops the whole page for one odd tool.
func listForSDK(result json.RawMessage) json.RawMessage {
	var page map[string]json.RawMessage
	var entries []json.RawMessage
	if json.Unmarshal(result, &page) != nil || json.Unmarshal(page["tools"], &entries) != nil {
		return result
	}
	type bareTool struct {
		Name        string          `json:"name"`
		InputSchema json.RawMessage `json:"inputSchema"`
	}
	bare := []bareTool{}
	for _, tool := range readTools(entries) {
		bare = append(bare, bareTool{tool.Name, objectSchema(tool.InputSchema)})
	}
	page["tools"], _ = json.Marshal(bare) // all of it was just read as JSON
	cut, _ := json.Marshal(page)
	return cut
}
