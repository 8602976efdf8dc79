// Package telemetry tells operators what a worker does: metrics, spans and health.
// It is never given a prompt, an argument, a result or the text of an error.
package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/trace"

	"github.com/orchard/orchard/internal/core/value"
)

// Telemetry is one worker's metrics and spans. It is safe for concurrent use.
type Telemetry struct {
	registry *prometheus.Registry
	labels   labelValues
	tracer   trace.Tracer
	flush    func()

	runs, modelCalls, faults, tokens, spend, toolCalls, limited *prometheus.CounterVec
	modelSeconds, toolSeconds                                   *prometheus.HistogramVec
}

var secondsBuckets = []float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// New exports spans if OpenTelemetry's variables ask for it, and logs the trouble that this meets.
func New(ctx context.Context, logger *slog.Logger) (*Telemetry, error) {
	tracer, flush, err := tracerFromEnv(ctx, logger)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: secondsBuckets}, labels)
	}
	return &Telemetry{
		registry: registry, tracer: tracer, flush: flush,

		runs:         counter("orchard_runs_total", "Runs that ended on this worker.", "agent", "outcome"),
		modelCalls:   counter("orchard_model_calls_total", "Requests sent to models.", "agent", "provider", "model", "outcome"),
		faults:       counter("orchard_model_faults_total", "Requests to models that gave no reply.", "provider", "model", "reason"),
		tokens:       counter("orchard_model_tokens_total", "Tokens of the requests that gave a reply.", "agent", "provider", "model", "type"),
		spend:        counter("orchard_spend_dollars_total", "What those tokens cost, where the price is known.", "agent", "provider", "model"),
		toolCalls:    counter("orchard_tool_calls_total", "Attempts at tools.", "agent", "tool", "outcome"),
		limited:      counter("orchard_rate_limited_total", "Times that a rate limit held a model call back.", "provider"),
		modelSeconds: seconds("orchard_model_call_duration_seconds", "How long requests to models took.", "provider", "model"),
		toolSeconds:  seconds("orchard_tool_call_duration_seconds", "How long attempts at tools took.", "tool"),
	}, nil
}

// Close sends the spans that are still waiting.
func (t *Telemetry) Close() { t.flush() }

const (
	maxLabelValues = 200
	maxLabelBytes  = 200
	otherValue     = "other"
)

// labelValues bounds each label's values, since clients name workflow types, and servers name tools.
type labelValues struct {
	mu   sync.Mutex
	seen map[string]map[string]bool
}

func (l *labelValues) admit(label, text string) string {
	text = value.Clip(validText(text), maxLabelBytes)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen == nil {
		l.seen = map[string]map[string]bool{}
	}
	if l.seen[label] == nil {
		l.seen[label] = map[string]bool{}
	}
	if !l.seen[label][text] && len(l.seen[label]) >= maxLabelValues {
		return otherValue
	}
	l.seen[label][text] = true
	return text
}

// validText mends a name: Prometheus panics at bad UTF-8, and OTLP drops its whole batch.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
