package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// outcome is what became of a request. The SDK does not tell whether one was sent, and
// its decoding loses the order of keys and the last digits of large integers.
type outcome struct {
	sent    bool // the server may have acted on it
	result  json.RawMessage
	refusal error // the server's own JSON-RPC error
	failure error // of HTTP
	status  int   // of HTTP
}

// exchange travels in a request's context, and collects its outcome.
type exchange struct {
	guard egress.Guard
	// takeRoom waits until the call may hold so many bytes, or has ended.
	takeRoom func(size int64) error
	mu       sync.Mutex
	got      outcome
}

type exchangeKey struct{}

func begin(ctx context.Context) (context.Context, *exchange) {
	x := &exchange{guard: egress.For(ctx), takeRoom: func(size int64) error { return toolenv.From(ctx).Room.Take(ctx, size) }}
	return context.WithValue(ctx, exchangeKey{}, x), x
}

// exchangeOf is nil for what the SDK sends of its own accord.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (x *exchange) note(change func(*outcome)) {
	if x != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		change(&x.got)
	}
}

func (x *exchange) outcome() outcome {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.got
}

// wire stands between the SDK's session and its connection, and watches the messages.
type wire struct {
	mcp.Connection
	inner mcp.Transport

	mu      sync.Mutex
	waiting map[jsonrpc.ID]request
	version string // of the protocol, once it is agreed
	cause   error  // of the session's loss
}

type request struct {
	method   string
	exchange *exchange
}

func newWire() *wire { return &wire{waiting: map[jsonrpc.ID]request{}} }

func (w *wire) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	// The connection must not keep the first call's exchange, nor end with it.
	w.Connection, err = w.inner.Connect(context.WithValue(context.WithoutCancel(ctx), exchangeKey{}, nil))
	return w, err
}

// lose keeps the first cause of the session's loss.
func (w *wire) lose(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cause == nil {
		w.cause = cause
	}
}

var errClosed = errors.New("the connection was closed")

// Close is also how the SDK gives up, after an error that it has reported.
func (w *wire) Close() error {
	w.lose(errClosed)
	return w.Connection.Close()
}

func (w *wire) broken() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cause
}

// blame gives the cause of the session's loss if that says more than the SDK's error.
func (w *wire) blame(err error) error {
	if cause := w.broken(); cause != nil && (err == nil || !errors.Is(cause, errClosed)) {
		return cause
	}
	return err
}

func (w *wire) agreedVersion() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.version
}

func (w *wire) Write(ctx context.Context, message jsonrpc.Message) error {
	x := exchangeOf(ctx)
	if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() {
		w.mu.Lock()
		w.waiting[call.ID] = request{call.Method, x}
		w.mu.Unlock()
	}
	if _, piped := w.inner.(*mcp.IOTransport); !piped {
		return w.Connection.Write(ctx, message)
	}
	// A write to a server that reads nothing blocks, whatever becomes of ctx.
	x.note(func(o *outcome) { o.sent = true })
	written := make(chan error, 1)
	go func() { written <- w.Connection.Write(ctx, message) }()
	select {
	case err := <-written:
		if err != nil && ctx.Err() == nil {
			w.lose(errStopped)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *wire) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := w.Connection.Read(ctx)
	if err != nil {
		w.lose(errors.New("the connection broke: " + err.Error()))
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		w.awaitRoom(response)
		w.answered(response)
	}
	return message, err
}

// awaitRoom holds up a piped server's later replies until the call has room for this one. Over HTTP, boundedBody has waited.
func (w *wire) awaitRoom(response *jsonrpc.Response) {
	w.mu.Lock()
	x := w.waiting[response.ID].exchange
	w.mu.Unlock()
	if x != nil {
		_ = x.takeRoom(int64(len(response.Result))) // a call that has ended needs none
	}
}

func (w *wire) answered(response *jsonrpc.Response) {
	w.mu.Lock()
	defer w.mu.Unlock()
	asked := w.waiting[response.ID]
	delete(w.waiting, response.ID)
	var agreed struct{ ProtocolVersion string }
	if asked.method == "initialize" && json.Unmarshal(response.Result, &agreed) == nil {
		w.version = agreed.ProtocolVersion
	}
	asked.exchange.note(func(o *outcome) {
		// An error of another type is the SDK's, for a stream that ended early.
		if refusal, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
			o.refusal = refusal
		} else if response.Error == nil {
			o.result = response.Result
		}
	})
	if asked.method == "tools/list" && response.Error == nil {
		response.Result = listForSDK(response.Result)
	}
}
