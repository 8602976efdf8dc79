package workflows

import (
	"strings"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/markdown"
	"github.com/orchard/orchard/internal/core/value"
)

// RecordNames gives each record its name in history. Every worker and replayer that is given to Register needs it.
//
// The UI's Timeline shows a local activity's type and not its summary, and the SDK takes the type from
// the function's name unless an interceptor gives another.
func RecordNames() interceptor.WorkerInterceptor { return &namingWorker{} }

type namingWorker struct {
	interceptor.WorkerInterceptorBase
}

func (*namingWorker) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &namingInbound{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type namingInbound struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (n *namingInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return n.Next.Init(&namingOutbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}})
}

type namingOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
}

// ExecuteLocalActivity meets only records, since the driver has no other local activity.
func (n *namingOutbound) ExecuteLocalActivity(ctx workflow.Context, _ string, args ...any) workflow.Future {
	return n.Next.ExecuteLocalActivity(ctx, args[0].(recording).name, args...)
}

const labelPartSize = 100

// describe gives a record's label, whose first word is its kind. A replay compares it, so changing it needs a rule.
func describe(r effect.Record) string {
	words := []string{r.Kind}
	switch {
	case r.Name == "":
		words = append(words, labelPart(r.Text))
	case r.Name != r.Kind:
		words = append(words, labelPart(r.Name))
	}
	words = append(words, r.Outcome)
	if r.Proposed != "" || r.Outcome == "approved" && r.Text != "" {
		words = append(words, "with edits")
	}
	if r.By != "" {
		words = append(words, "by", labelPart(r.By))
	}
	if tellsOfLetter(r) && r.Name != "" && r.Text != "" {
		words = append(words, "("+labelPart(r.Text)+")")
	}
	if tellsOfLetter(r) && r.Args != "" {
		words = append(words, "·", labelPart(r.Args))
	}
	if r.At != "" {
		words = append(words, "·", r.At)
	}
	return markdown.Spelled(strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

func labelPart(text string) string { return value.Clip(text, labelPartSize) }

// tellsOfLetter reports whether a record is of something that the run was told, or waited in vain to be told.
func tellsOfLetter(r effect.Record) bool {
	switch r.Kind {
	case "approval", "ask", "event", "steer", "stop":
		return true
	}
	return false
}
