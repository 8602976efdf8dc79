package audit

import (
	"encoding/json"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// requests is an interceptor that notes what a replayed workflow asks of Temporal.
type requests struct {
	interceptor.WorkerInterceptorBase
	activities map[string]json.RawMessage // inputs, by activity ID
	records    []json.RawMessage
	memos      []json.RawMessage
	end        *ending
	pinEvent   int64 // once check has met it
}

type ending struct {
	result *commonpb.Payload
	err    error
}

func (r *requests) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, r}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	*requests
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, i.requests})
}

func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	result, err := i.Next.ExecuteWorkflow(ctx, in)
	raw, _ := result.(converter.RawValue)
	i.end = &ending{raw.Payload(), err}
	return result, err
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	*requests
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	o.activities[workflow.GetActivityOptions(ctx).ActivityID] = encode(args[0])
	return o.Next.ExecuteActivity(ctx, name, args...)
}

func (o *outbound) ExecuteLocalActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	o.records = append(o.records, encode(args[0]))
	return o.Next.ExecuteLocalActivity(ctx, name, args...)
}

func (o *outbound) SideEffectWithOptions(ctx workflow.Context, options workflow.SideEffectOptions, give func(workflow.Context) any) converter.EncodedValue {
	o.records = append(o.records, encode(give(ctx)))
	return o.Next.SideEffectWithOptions(ctx, options, give)
}

func (o *outbound) UpsertMemo(ctx workflow.Context, memo map[string]any) error {
	o.memos = append(o.memos, encode(memo))
	return o.Next.UpsertMemo(ctx, memo)
}

// encode gives nothing for what is not JSON, and that matches nothing.
func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
