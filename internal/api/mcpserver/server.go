// Package mcpserver serves agents by the Model Context Protocol, over HTTP and on standard input and output.
// An agent and its skills are tools, a run's events are progress, and its requests are elicitations.
package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/service"
)

const (
	// statelessVersion is the first version of the protocol that has no sessions, and in which a server asks by returning.
	statelessVersion = "2026-07-28"
	// maxLine bounds a message on standard input. It leaves room for the largest file in base64.
	maxLine = 48 << 20

	instructions = "Each tool but the orch- ones starts a durable run of an agent. A run goes on if its call times out or is canceled, " +
		"so do not call the tool again: fetch the run with " + getRunTool + ", and find its ID with " + listRunsTool + "."
)

// Options describe a server.
type Options struct {
	Version string // of orch
	Logger  *slog.Logger
}

// visit is who has sent a message. Its context ends when they can no longer be answered.
type visit struct {
	ctx    context.Context
	caller *service.Caller
}

// server is the SDK's, with tools that follow what is deployed. Every caller is offered the same ones.
type server struct {
	sdk     *mcp.Server
	logger  *slog.Logger
	visitOf func(mcp.Request) visit

	readings atomic.Int64 // of what is deployed

	mu        sync.Mutex
	applied   int64 // the reading that the tools are from
	offers    []service.Offer
	toolNames []string
}

func newServer(options Options, visitOf func(mcp.Request) visit) *server {
	s := &server{logger: options.Logger, visitOf: visitOf}
	s.sdk = mcp.NewServer(&mcp.Implementation{Name: "orchard", Version: options.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	s.addRunTools()
	s.sdk.AddReceivingMiddleware(s.receive)
	return s
}

// ServeStdio serves one client until it closes in, or ctx is done.
func ServeStdio(ctx context.Context, caller *service.Caller, in io.Reader, out io.Writer, options Options) error {
	s := newServer(options, func(mcp.Request) visit { return visit{ctx, caller} })
	if err := s.refresh(ctx, caller); err != nil {
		return err
	}
	return s.sdk.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}, MaxLineLength: maxLine})
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// receive brings the tools up to date before they are listed or called.
func (s *server) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if method != "tools/list" && method != "tools/call" {
			return next(ctx, method, request)
		}
		visit := s.visitOf(request)
		// In a session the SDK would keep a call going whose connection is gone.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(visit.ctx, cancel)()

		if err := s.refresh(ctx, visit.caller); err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: s.explain(err)}
		}
		return next(ctx, method, request)
	}
}

// refresh reads what is deployed. The SDK tells listening clients of a change.
func (s *server) refresh(ctx context.Context, caller *service.Caller) error {
	reading := s.readings.Add(1)
	offers, err := caller.Agents(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reading < s.applied { // A later reading has overtaken this one.
		return nil
	}
	s.applied = reading
	if reflect.DeepEqual(offers, s.offers) {
		return nil
	}
	tools, err := toolsOf(offers)
	if err != nil {
		return err
	}
	var names []string
	current := map[string]bool{}
	for _, tool := range tools {
		s.sdk.AddTool(tool.listing, s.handler(tool.call))
		names = append(names, tool.listing.Name)
		current[tool.listing.Name] = true
	}
	for _, name := range s.toolNames {
		if !current[name] {
			s.sdk.RemoveTools(name)
		}
	}
	s.offers, s.toolNames = offers, names
	return nil
}

// handler gives a tool's errors as results, which is how a model comes to see them.
func (s *server) handler(work func(context.Context, *call) (*mcp.CallToolResult, error)) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := &call{request: request, caller: s.visitOf(request).caller}
		result, err := c.perform(ctx, work)
		if err == nil {
			return result, nil
		}
		if ctx.Err() != nil { // Whatever failed has done so for that reason.
			err = ctx.Err()
		}
		text := s.explain(err)
		if c.Run != "" && service.KindOf(err) == service.Internal {
			text += "\n" + howToFetch(c.Run)
		}
		return &mcp.CallToolResult{IsError: true, Content: texts(text)}, nil
	}
}

// badCall is a fault in what a client has sent.
type badCall struct{ error }

// explain gives what a client may know of an error.
func (s *server) explain(err error) string {
	if _, bad := errors.AsType[badCall](err); bad || service.KindOf(err) != service.Internal {
		return err.Error()
	}
	if errors.Is(err, context.Canceled) {
		return "the call was cut short"
	}
	s.logger.Error("an MCP request failed", "error", err)
	return "the server failed; its log has the cause"
}

func texts(all ...string) (content []mcp.Content) {
	for _, text := range all {
		content = append(content, &mcp.TextContent{Text: text})
	}
	return content
}

// encode is for values that hold nothing but text, finite numbers and valid JSON, and so always encode.
func encode[T any](v T) json.RawMessage {
	encoded, _ := json.Marshal(v)
	return encoded
}
