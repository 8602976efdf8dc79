package recall

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/transport"
)

const (
	embedAttempts = 4
	firstPause    = 250 * time.Millisecond
	// longestPause bounds a Retry-After that is obeyed, since the wait holds a worker's slot.
	longestPause = time.Minute
)

// embedLimits leave a local server the time to load its model.
var embedLimits = transport.Limits{Silence: 2 * time.Minute, Bytes: 64 << 20}

const notEmbeddings = "the reply is not one embedding for each input; check base_url, and that the model makes embeddings"

// embeddingRequest asks for the vectors of some texts, in one protocol.
type embeddingRequest func(*Embedder, context.Context, link, []string) ([][]float32, error)

var embeddingRequests = map[ir.Protocol]embeddingRequest{
	ir.OpenAIProtocol: (*Embedder).askOpenAI,
	ir.OllamaProtocol: (*Embedder).askOllama,
}

// Embedder is an embedding model at a provider.
type Embedder struct {
	id       string // names its vectors, which mean nothing beside another model's or server's
	config   provider.Config
	endpoint transport.Endpoint
	request  embeddingRequest

	// Meter counts what its requests cost.
	Meter Meter
}

// NewEmbedder checks cfg. Without a name it takes the provider's usual model.
func NewEmbedder(cfg provider.Config) (*Embedder, error) {
	own := ir.ProviderNamed(cfg.Provider)
	request, ok := embeddingRequests[own.EmbeddingProtocol]
	if !ok {
		return nil, fmt.Errorf("provider %q has none: use %s", cfg.Provider, strings.Join(ir.EmbeddingProviderNames(), " or "))
	}
	cfg.Name = cmp.Or(cfg.Name, own.EmbeddingModel)
	endpoint, err := transport.NewEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	return &Embedder{id: digest(cfg.Maker() + " " + cfg.Name), config: cfg, endpoint: endpoint, request: request}, nil
}

func (e *Embedder) embed(ctx context.Context, texts []string) ([][]float32, error) {
	if !e.Meter.allows(texts) {
		return nil, ErrOverAllowance
	}
	for attempt := 1; ; attempt++ {
		end, err := e.Meter.begin(ctx, texts)
		if err != nil {
			return nil, err
		}
		vectors, fault := e.try(ctx, texts)
		end(fault)
		if fault == nil {
			return vectors, nil
		}
		pause := max(firstPause<<(attempt-1), time.Duration(fault.RetryAfterMS)*time.Millisecond)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !fault.Retryable:
			return nil, e.failure(fault)
		case pause > longestPause:
			fault.Message += fmt.Sprintf(" (asked to wait %s)", pause)
			return nil, e.failure(fault)
		case attempt == embedAttempts:
			fault.Message += fmt.Sprintf(" (tried %d times)", attempt)
			return nil, e.failure(fault)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (e *Embedder) failure(fault *effect.ModelFault) error {
	return &effect.Failure{Kind: "provider", Message: "embeddings: " + e.endpoint.Explain(fault).Message}
}

func (e *Embedder) try(ctx context.Context, texts []string) ([][]float32, *effect.ModelFault) {
	exchange := transport.New(ctx, embedLimits)
	defer exchange.Close()
	vectors, err := e.request(e, ctx, link{exchange, e.endpoint.URL.RawQuery}, texts)
	misfit := func(v []float32) bool { return len(v) == 0 || len(v) != len(vectors[0]) }
	switch {
	case err != nil && !errors.As(err, new(*json.SyntaxError)) && !errors.As(err, new(*json.UnmarshalTypeError)):
		return nil, exchange.Fault(err)
	case err != nil, len(vectors) != len(texts), slices.ContainsFunc(vectors, misfit):
		return nil, &effect.ModelFault{Message: notEmbeddings, MaybeBilled: true}
	}
	return vectors, nil
}

// base is the address without its query, and without the endings that users add to it.
func (e *Embedder) base(endings ...string) string {
	base := *e.endpoint.URL
	base.RawQuery, base.Fragment, base.Path = "", "", strings.TrimRight(base.Path, "/")
	for _, ending := range endings {
		base.Path = strings.TrimSuffix(base.Path, ending)
	}
	return base.String()
}

func (e *Embedder) askOpenAI(ctx context.Context, client link, texts []string) ([][]float32, error) {
	config := sdk.DefaultConfig(e.endpoint.Key)
	config.BaseURL, config.HTTPClient = e.base("/embeddings"), client
	reply, err := sdk.NewClientWithConfig(config).CreateEmbeddings(ctx, sdk.EmbeddingRequestStrings{Input: texts, Model: sdk.EmbeddingModel(e.config.Name)})
	if err != nil {
		return nil, err
	}
	e.Meter.count(texts, int64(reply.Usage.PromptTokens))
	slices.SortStableFunc(reply.Data, func(a, b sdk.Embedding) int { return cmp.Compare(a.Index, b.Index) })
	vectors := make([][]float32, len(reply.Data))
	for i, item := range reply.Data {
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

func (e *Embedder) askOllama(ctx context.Context, client link, texts []string) ([][]float32, error) {
	body, err := json.Marshal(struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{e.config.Name, texts})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.base("/v1", "/embed", "/api")+"/api/embed", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if e.endpoint.Key != "" {
		req.Header.Set("Authorization", "Bearer "+e.endpoint.Key)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var reply struct {
		Embeddings [][]float32 `json:"embeddings"`
		Tokens     int64       `json:"prompt_eval_count"`
	}
	if err = json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return nil, err
	}
	e.Meter.count(texts, reply.Tokens)
	return reply.Embeddings, nil
}

// link is the HTTP client of one request. It puts base_url's query back, and sees an error inside a 200.
type link struct {
	exchange *transport.Exchange
	query    string
}

func (l link) Do(req *http.Request) (*http.Response, error) {
	req.URL.RawQuery = l.query
	resp, err := l.exchange.Do(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return nil, err
	}
	var reply struct {
		Error *json.RawMessage `json:"error"`
	}
	if json.Unmarshal(body, &reply) == nil && reply.Error != nil {
		return nil, &transport.Rejection{Header: resp.Header, Body: body}
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
