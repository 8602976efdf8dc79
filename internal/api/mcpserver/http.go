package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/orchard/orchard/internal/service"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// maxGlance bounds what is read to choose a request's way, and so also the greeting that a session keeps.
	maxGlance = 64 << 10
	// refreshEvery is how soon a client that listens hears of a deploy.
	refreshEvery = 3 * time.Second
	// lastWords is how long a call that is cut short has to say how its run can be fetched.
	lastWords = 2 * time.Second
)

// Guest is whom the API has admitted a request as.
type Guest struct {
	Caller *service.Caller
	// Token tells tokens apart, also two that have had one name.
	Token string
	// OpenStream takes a place for a request that stays open, whose context ends when it must be closed.
	OpenStream func(request context.Context) (stream context.Context, release func(), err error)
}

// Handler serves the streamable HTTP transport. It keeps a session only for a client that cannot be shown forms without one.
type Handler struct {
	server              *server
	stateless, stateful http.Handler
	sessions            *sessions
	polls               *rate.Limiter // so that many listeners cost the store little more than one
}

// NewHandler gives a handler for requests that are authenticated, and whose bodies are bounded, before they reach it.
func NewHandler(options Options) *Handler {
	h := &Handler{server: newServer(options, visitOverHTTP), sessions: newSessions(maxSessions, maxSessionsPerToken)}
	h.polls = rate.NewLimiter(rate.Every(refreshEvery/2), 1)
	h.server.sdk.AddReceivingMiddleware(h.countSessions)
	h.stateless = h.transport(mcp.StreamableHTTPOptions{Stateless: true})
	h.stateful = h.transport(mcp.StreamableHTTPOptions{SessionTimeout: sessionIdle})
	return h
}

type tokenInfoKey struct{}

const visitKey = "visit"

// transport passes each request's TokenInfo to the SDK, which binds a session to its UserID and hands it to the tools.
func (h *Handler) transport(options mcp.StreamableHTTPOptions) http.Handler {
	options.MaxRequestBodyBytes = -1
	// That check would refuse a proxy on this host, and a page that has rebound its name to ours still has no token.
	options.DisableLocalhostProtection = true
	admitted := func(ctx context.Context, _ string, _ *http.Request) (*auth.TokenInfo, error) {
		info, _ := ctx.Value(tokenInfoKey{}).(*auth.TokenInfo)
		return info, nil
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return h.server.sdk }, &options)
	return auth.RequireBearerToken(admitted, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(handler)
}

func visitOverHTTP(request mcp.Request) visit {
	v, _ := request.GetExtra().TokenInfo.Extra[visitKey].(visit)
	return v
}

// Serve answers a request. If it returns an error, that is OpenStream's, and nothing has been written.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, guest Guest) error {
	message := glanceAt(r)
	if message.isBatch { // It would be many calls for the price of one request and one stream.
		http.Error(w, "send one JSON-RPC message at a time, and no batch", http.StatusBadRequest)
		return nil
	}
	ctx := r.Context()
	v := visit{ctx, guest.Caller}
	listens := r.Method == http.MethodGet || message.Method == "subscriptions/listen"
	if message.Method == "tools/call" || listens || message.unread {
		stream, release, err := guest.OpenStream(ctx)
		if err != nil {
			return err
		}
		defer release()
		v.ctx = stream
		var hangUp context.CancelFunc
		ctx, hangUp = context.WithCancel(ctx)
		defer hangUp()
		defer context.AfterFunc(stream, func() { time.AfterFunc(lastWords, hangUp) })()
	}
	if listens {
		go h.followDeploys(v)
	}

	transport := h.stateless
	if id := r.Header.Get(sessionHeader); id != "" {
		transport = h.stateful
		defer h.sessions.use(id, guest.Token)()
	} else if message.Method == "initialize" && showsForms(message.capabilities()) {
		transport = h.stateful
	}
	info := &auth.TokenInfo{UserID: guest.Token, Extra: map[string]any{visitKey: v}}
	transport.ServeHTTP(w, r.WithContext(context.WithValue(ctx, tokenInfoKey{}, info)))
	return nil
}

// followDeploys keeps the tools fresh while a client listens for changes to them.
func (h *Handler) followDeploys(v visit) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-v.ctx.Done():
			return
		case <-ticker.C:
			if h.polls.Allow() {
				_ = h.server.refresh(v.ctx, v.caller) // The next listing or call reports a failure.
			}
		}
	}
}

func (h *Handler) countSessions(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if session, ok := request.GetSession().(*mcp.ServerSession); ok && err == nil && method == "initialize" && session.ID() != "" {
			h.sessions.add(session, request.GetExtra().TokenInfo.UserID)
		}
		return result, err
	}
}

// glance is as much of a message as decides its way.
type glance struct {
	Method string
	Params json.RawMessage

	isBatch bool
	unread  bool // it may be anything
}

// glanceAt leaves the whole body for the SDK, which also reports what is wrong with it.
func glanceAt(r *http.Request) (g glance) {
	if r.Method != http.MethodPost {
		return glance{unread: true}
	}
	body := bufio.NewReaderSize(r.Body, maxGlance)
	r.Body = io.NopCloser(body)
	start, _ := body.Peek(maxGlance)
	text := bytes.TrimSpace(start)
	if len(text) == 0 && len(start) == maxGlance || bytes.HasPrefix(text, []byte("[")) {
		return glance{isBatch: true}
	}
	// A map matches keys exactly, as the SDK does. A struct would also take "METHOD".
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		return glance{unread: true}
	}
	_ = json.Unmarshal(fields["method"], &g.Method) // A reply to a form has none.
	g.Params = fields["params"]
	return g
}

func (g glance) capabilities() *mcp.ClientCapabilities {
	var greeting mcp.InitializeParams
	_ = json.Unmarshal(g.Params, &greeting) // Then it has none.
	return greeting.Capabilities
}
