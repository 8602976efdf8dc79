// Package lsp serves editors by the Language Server Protocol, as `orch lsp` does.
package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/orchard/orchard/compiler/internal/assist"
	"github.com/orchard/orchard/internal/core/ir"
)

// Serve answers one editor until it says to exit, in ends or ctx is done. Programs may use the given packs.
func Serve(ctx context.Context, in io.Reader, out io.Writer, packs []ir.Pack) error {
	s := &server{documents: map[string]*document{}}
	s.workspace = assist.Workspace{Packs: packs, ReadFile: s.readFile}
	stream := jsonrpc2.NewBufferedStream(pipes{in, out}, jsonrpc2.VSCodeObjectCodec{})
	conn := jsonrpc2.NewConn(ctx, stream, jsonrpc2.HandlerWithError(s.handle).SuppressErrClosed())
	<-conn.DisconnectNotify()
	if !s.shutDown.Load() {
		return errors.New("the editor left without asking the server to shut down")
	}
	return nil
}

// pipes leaves closing to the caller of Serve.
type pipes struct {
	io.Reader
	io.Writer
}

func (pipes) Close() error { return nil }

// server handles one message at a time, so each answer is about the text as the editor last sent it.
type server struct {
	workspace assist.Workspace
	documents map[string]*document                         // those that are open, by path
	published map[string]protocol.PublishDiagnosticsParams // what the editor shows, by URI

	initialized bool
	shutDown    atomic.Bool
}

type method func(s *server, params json.RawMessage) (any, error)

var methods = map[string]method{
	protocol.MethodTextDocumentDidOpen:            notification((*server).didOpen),
	protocol.MethodTextDocumentDidChange:          notification((*server).didChange),
	protocol.MethodTextDocumentDidClose:           notification((*server).didClose),
	protocol.MethodTextDocumentDidSave:            notification((*server).diskChanged),
	protocol.MethodWorkspaceDidChangeWatchedFiles: notification((*server).diskChanged),
	protocol.MethodTextDocumentHover:              request((*server).hover),
	protocol.MethodTextDocumentDefinition:         request((*server).definition),
	protocol.MethodTextDocumentCompletion:         request((*server).completion),
	protocol.MethodTextDocumentDocumentSymbol:     request((*server).symbols),
	protocol.MethodTextDocumentFormatting:         request((*server).formatting),
}

func request[P, R any](answer func(*server, P) (R, error)) method {
	return func(s *server, raw json.RawMessage) (any, error) {
		var params P
		if err := json.Unmarshal(raw, &params); err != nil {
			return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: err.Error()}
		}
		return answer(s, params)
	}
}

func notification[P any](take func(*server, P) error) method {
	return request(func(s *server, params P) (any, error) { return nil, take(s, params) })
}

// codeNotInitialized is the protocol's ServerNotInitialized.
const codeNotInitialized = -32002

func (s *server) handle(ctx context.Context, conn *jsonrpc2.Conn, message *jsonrpc2.Request) (result any, err error) {
	// A bug of ours should cost one answer, and not the editor's session.
	defer func() {
		if cause := recover(); cause != nil {
			err = &jsonrpc2.Error{Code: jsonrpc2.CodeInternalError, Message: fmt.Sprintf("a bug in orch: %v\n%s", cause, debug.Stack())}
		}
	}()
	answer, known := methods[message.Method]
	switch {
	case message.Method == protocol.MethodExit:
		return nil, conn.Close()
	case message.Method == protocol.MethodInitialize:
		s.initialized = true
		return capabilities(), nil
	case !s.initialized:
		return nil, &jsonrpc2.Error{Code: codeNotInitialized, Message: "the server is not initialized"}
	case s.shutDown.Load():
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidRequest, Message: "the server is shut down"}
	case message.Method == protocol.MethodShutdown:
		s.shutDown.Store(true)
		return nil, nil
	case !known && message.Notif:
		return nil, nil
	case !known:
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "orch does not serve " + message.Method}
	case message.Params == nil:
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: message.Method + " needs parameters"}
	}
	result, err = answer(s, *message.Params)
	if err == nil && message.Notif {
		err = s.publish(ctx, conn)
	}
	return result, err
}

func capabilities() protocol.InitializeResult {
	return protocol.InitializeResult{
		ServerInfo: &protocol.InitializeResultServerInfo{Name: "orch"},
		Capabilities: protocol.ServerCapabilities{
			TextDocumentSync:           protocol.TextDocumentSyncOptions{OpenClose: new(true), Change: new(protocol.TextDocumentSyncKindFull), Save: true},
			CompletionProvider:         &protocol.CompletionOptions{TriggerCharacters: []string{".", "@"}},
			HoverProvider:              true,
			DefinitionProvider:         true,
			DocumentSymbolProvider:     true,
			DocumentFormattingProvider: true,
		},
	}
}
