package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/mcpclient"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// mcpTool is a tool of an MCP server or, without a name, the listing of its tools.
type mcpTool struct {
	server   mcpclient.Server
	resident string
	name     string
	// ready comes between connecting, which can take long, and the call.
	ready func(context.Context) error
}

func (j *job) mcpTool() (callable, error) {
	for _, declared := range j.agent.MCP {
		if effect.MCPResource+declared.Alias == j.Tool.Resource {
			server, err := mcpclient.Declared(declared, j.env.Lookup)
			return mcpTool{server, fmt.Sprintf("%d/%s", j.Agent, j.Tool.Resource), j.Tool.Tool, j.proveIfWriting}, err
		}
	}
	return nil, fmt.Errorf("the agent has no server %q", j.Tool.Resource)
}

// ValidateArgs has nothing to add: the machine has the tool's schema, and so has the server.
func (mcpTool) ValidateArgs(json.RawMessage) error { return nil }

func (t mcpTool) Call(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
	residents := toolenv.From(ctx).Residents
	client, err := resident.Get(ctx, residents, t.resident, func() (*mcpclient.Client, error) { return mcpclient.Open(ctx, t.server) })
	if err != nil {
		return nil, err
	}
	if t.name == "" {
		return json.Marshal(client.Listed())
	}
	if err := t.ready(ctx); err != nil {
		return nil, err
	}
	output, err := client.Call(ctx, t.name, args)
	if errors.Is(err, mcpclient.ErrReset) {
		residents.Drop(t.resident, client)
		err = resetError(effect.MCPResource+t.server.Alias, err)
	}
	return output, err
}

// resetError gives a server's own loss the detail that the loss of its worker has.
func resetError(host string, cause error) error {
	failure := resetFailure(host, true)
	failure.Message = cause.Error()
	if toolenv.IsInterrupted(cause) {
		return toolenv.Interrupted(failure)
	}
	return failure
}
