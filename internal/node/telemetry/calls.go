package telemetry

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

const (
	runKey   = attribute.Key("orchard.run.id")
	stepKey  = attribute.Key("orchard.step")
	atKey    = attribute.Key("orchard.at")
	spendKey = attribute.Key("orchard.spend")

	succeeded = "ok"
)

// Step is a call that has just ended.
type Step struct {
	Run, FirstRunID string
	Agent           string
	Number          int
	At              string // file:line
	Began           time.Time
}

// Model is what a request was sent to.
type Model struct {
	Provider, Name string
	MaxTokens      int
	Price          *policy.Price // nil if it is not known
}

// ModelCall records one request, which gave either a reply or a fault.
func (t *Telemetry) ModelCall(step Step, m Model, tokens policy.Tokens, fault *effect.ModelFault) {
	agent, model := t.labels.admit("agent", step.Agent), t.labels.admit("model", m.Name)
	t.modelSeconds.WithLabelValues(m.Provider, model).Observe(time.Since(step.Began).Seconds())
	name := validText(m.Name)
	span := t.start(step, "chat "+name, trace.SpanKindClient, semconv.GenAIOperationNameChat,
		semconv.GenAIProviderNameKey.String(m.Provider), semconv.GenAIRequestModel(name), semconv.GenAIRequestMaxTokens(m.MaxTokens))
	if fault != nil {
		reason := faultReason(fault)
		t.modelCalls.WithLabelValues(agent, m.Provider, model, "fault").Inc()
		t.faults.WithLabelValues(m.Provider, model, t.labels.admit("reason", reason)).Inc()
		end(span, reason)
		return
	}
	t.modelCalls.WithLabelValues(agent, m.Provider, model, succeeded).Inc()
	for kind, count := range map[string]int64{"input": tokens.Input, "cache_read": tokens.Cached, "cache_write": tokens.CacheWrite, "output": tokens.Output} {
		t.tokens.WithLabelValues(agent, m.Provider, model, kind).Add(float64(max(count, 0)))
	}
	span.SetAttributes(
		semconv.GenAIUsageInputTokensKey.Int64(tokens.Prompt()), semconv.GenAIUsageOutputTokensKey.Int64(tokens.Output),
		semconv.GenAIUsageCacheReadInputTokensKey.Int64(tokens.Cached), semconv.GenAIUsageCacheCreationInputTokensKey.Int64(tokens.CacheWrite))
	if m.Price != nil {
		cost := max(m.Price.Cost(tokens), 0)
		t.spend.WithLabelValues(agent, m.Provider, model).Add(float64(cost) / float64(policy.Dollar))
		span.SetAttributes(spendKey.String(cost.String()))
	}
	end(span, succeeded)
}

func faultReason(fault *effect.ModelFault) string {
	switch {
	case fault.Status >= 300:
		return strconv.Itoa(fault.Status)
	case fault.MaybeBilled:
		return "interrupted"
	case fault.Retryable:
		return "unavailable"
	}
	return "rejected"
}

// ToolCall records one attempt at a tool. An error means that it may be tried again.
func (t *Telemetry) ToolCall(step Step, name string, result effect.Result, err error) {
	outcome := succeeded
	switch {
	case err != nil:
		outcome = "interrupted"
	case result.Lost != "":
		outcome = "unknown_outcome"
	case result.Error != nil:
		outcome = t.labels.admit("outcome", result.Error.Kind)
	}
	tool := t.labels.admit("tool", name)
	t.toolCalls.WithLabelValues(t.labels.admit("agent", step.Agent), tool, outcome).Inc()
	t.toolSeconds.WithLabelValues(tool).Observe(time.Since(step.Began).Seconds())
	name = validText(name)
	end(t.start(step, "execute_tool "+name, trace.SpanKindInternal, semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name)), outcome)
}

// RateLimited records that a model call had to wait.
func (t *Telemetry) RateLimited(provider string) { t.limited.WithLabelValues(provider).Inc() }

func (t *Telemetry) start(step Step, name string, kind trace.SpanKind, attributes ...attribute.KeyValue) trace.Span {
	// This copy of the run's span is never ended, so never sent. It lends its IDs and the sampler's verdict.
	parent, _ := t.tracer.Start(withRun(context.Background(), step.FirstRunID), "invoke_agent")
	attributes = append(attributes, semconv.GenAIAgentName(step.Agent), runKey.String(validText(step.Run)), stepKey.Int(step.Number), atKey.String(validText(step.At)))
	_, span := t.tracer.Start(parent, name, trace.WithSpanKind(kind), trace.WithTimestamp(step.Began), trace.WithAttributes(attributes...))
	return span
}

func end(span trace.Span, outcome string) {
	if outcome != succeeded {
		span.SetAttributes(semconv.ErrorTypeKey.String(outcome))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
