package telemetry

import (
	"context"
	"errors"
	"strings"

	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
)

// Interceptor records each run that ends on the worker.
func (t *Telemetry) Interceptor() interceptor.WorkerInterceptor { return &runWatcher{telemetry: t} }

type runWatcher struct {
	interceptor.WorkerInterceptorBase
	telemetry *Telemetry
}

func (w *runWatcher) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &watchedRun{interceptor.WorkflowInboundInterceptorBase{Next: next}, w.telemetry}
}

type watchedRun struct {
	interceptor.WorkflowInboundInterceptorBase
	telemetry *Telemetry
}

func (r *watchedRun) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	result, err := r.Next.ExecuteWorkflow(ctx, in)
	if !workflow.IsReplaying(ctx) && !workflow.IsContinueAsNewError(err) {
		r.telemetry.runEnded(workflow.GetInfo(ctx), runOutcome(err))
	}
	return result, err
}

func runOutcome(err error) string {
	thrown, ok := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case err == nil:
		return succeeded
	case temporal.IsCanceledError(err):
		return "canceled"
	case ok && thrown.Type() == contract.Halted:
		return "halted"
	}
	return "failed"
}

func (t *Telemetry) runEnded(info *workflow.Info, outcome string) {
	agent, _, _ := strings.Cut(validText(info.WorkflowType.Name), ".")
	t.runs.WithLabelValues(t.labels.admit("agent", agent), outcome).Inc()
	_, span := t.tracer.Start(withRun(context.Background(), info.FirstRunID), "invoke_agent "+agent,
		trace.WithTimestamp(info.WorkflowStartTime),
		trace.WithAttributes(semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(agent), runKey.String(validText(info.WorkflowExecution.ID))))
	end(span, outcome)
}
