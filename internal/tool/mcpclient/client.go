// Package mcpclient connects to MCP servers, over stdio or streamable HTTP, and calls their tools.
package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	defaultPatience = time.Minute
	maxMessage      = toolenv.MaxResult
	// handshakeVersion is the last protocol that opens with `initialize`. It is tried
	// first, since some older servers hang or exit on the request that later ones open with.
	handshakeVersion = "2025-11-25"
)

var errTooLarge = fmt.Errorf("it sent a message of more than %d MiB", maxMessage>>20)

// Server says how to reach a server: by its URL, or else by starting its Command.
type Server struct {
	Alias    string
	Command  []string
	Env      []string // each as NAME=value
	URL      string
	Header   http.Header
	Patience time.Duration // for its start, and again for its list of tools; a minute if zero
}

// carrier is a way to a server.
type carrier interface {
	transport() mcp.Transport
	// explain gives the best account of a failure.
	explain(err error) error
	// end is called before the session closes, which must then not wait for long.
	end()
}

// Client is one session with a server. It is safe for concurrent use.
type Client struct {
	server  Server
	carrier carrier
	wire    *wire
	session *mcp.ClientSession
	listed  []ir.Tool
}

// Connect opens a session, which outlives ctx. Like every method's, ctx must be that of a tool call.
func Connect(ctx context.Context, server Server) (*Client, error) {
	server.Patience = cmp.Or(server.Patience, defaultPatience)
	limited, cancel := context.WithTimeout(ctx, server.Patience)
	defer cancel()
	c, declined, err := open(limited, server, handshakeVersion)
	if declined {
		if newer, _, newerErr := open(limited, server, ""); newerErr == nil {
			return newer, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the MCP server %s could not be reached: %w", server.Alias, err)
	}
	return c, nil
}

func open(ctx context.Context, server Server, version string) (c *Client, declined bool, err error) {
	c = &Client{server: server, wire: newWire()}
	if server.URL != "" {
		c.carrier, err = newRemote(ctx, server, c.wire)
	} else {
		c.carrier, err = launch(ctx, server, c.wire)
	}
	if err != nil {
		return nil, false, err
	}
	c.wire.inner = c.carrier.transport()
	client := mcp.NewClient(&mcp.Implementation{Name: "orch", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would send a call again
	})
	ctx, x := begin(ctx)
	giveUp := context.AfterFunc(ctx, c.carrier.end)
	c.session, err = client.Connect(ctx, c.wire, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if giveUp() && err == nil {
		return c, false, nil
	}
	got := x.outcome()
	err = c.carrier.explain(cmp.Or(c.late(ctx), got.refusal, got.failure, c.wire.blame(err)))
	_ = c.Close() // it never opened
	return nil, got.refusal != nil || got.status == http.StatusBadRequest, err
}

// late tells why ctx, which has the server's patience, is done, if it is.
func (c *Client) late(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &effect.Failure{Kind: "tool", Message: fmt.Sprintf("it did not answer in %g s", c.server.Patience.Seconds())}
	}
	return ctx.Err()
}

// Close ends the session, and the server if it was started for it.
func (c *Client) Close() error {
	c.carrier.end()
	if c.session == nil {
		return nil
	}
	if err := c.session.Close(); !errors.Is(err, os.ErrClosed) { // end has closed a child's input
		return err
	}
	return nil
}

// ErrReset is in the error of a call that found the session lost. The Client must then be closed.
var ErrReset = errors.New("was reset, and starts again without its state")

// Call runs a tool, by its name on the server, once. If it may have run without
// an answer, the error is toolenv.Transient or toolenv.Interrupted.
func (c *Client) Call(ctx context.Context, name string, args json.RawMessage) (json.RawMessage, error) {
	ctx, x := begin(ctx)
	var err error
	if c.wire.broken() == nil {
		_, err = c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
	}
	got := x.outcome()
	switch {
	case got.result != nil:
		attachFiles(ctx, got.result)
		return readResult(ctx, got.result)
	case got.refusal != nil:
		return nil, fmt.Errorf("the MCP server %s refused the call of %s: %w", c.server.Alias, name, got.refusal)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	if c.wire.broken() != nil {
		broken := c.carrier.explain(c.wire.blame(err))
		if got.sent {
			return nil, toolenv.Interrupted(fmt.Errorf("the MCP server %s %w. During this call: %w", c.server.Alias, ErrReset, broken))
		}
		return nil, fmt.Errorf("the MCP server %s %w. This call was not made; later ones will be. Before it: %w", c.server.Alias, ErrReset, broken)
	}
	err = fmt.Errorf("the call to the MCP server %s failed: %w", c.server.Alias, c.carrier.explain(cmp.Or(got.failure, err)))
	if got.sent {
		return nil, toolenv.Transient(err)
	}
	return nil, err
}
