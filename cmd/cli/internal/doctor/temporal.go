package doctor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/node"
)

func (d *doctor) checkTemporal(ctx context.Context) {
	connected, err := d.ConnectExisting(ctx)
	switch {
	case err != nil:
		d.note("temporal", Fault, err.Error())
		return
	case !connected && builtWithoutServer():
		d.note("temporal", Fault, "this build has no embedded server: set TEMPORAL_ADDRESS")
		return
	case !connected:
		d.note("temporal", Healthy, "the embedded server, which the first run will start")
		return
	}
	d.note("temporal", Healthy, d.Node.Address+" answers")

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err = d.Node.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: d.Node.Namespace})
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		d.note("namespace", Fault, d.Node.Namespace+" does not exist; make it with:", d.temporalCommand("namespace create"))
		return
	}
	if d.judge("namespace", err, Fault, d.Node.Namespace) {
		d.checkAttributes(ctx)
		d.checkWorkers(ctx)
	}
}

func builtWithoutServer() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && slices.Contains(strings.Split(s.Value, ","), "noembed")
	})
}

func (d *doctor) temporalCommand(operation string) string {
	line := "temporal operator " + operation + " --address " + term.ShellWord(d.Node.Address) + " --namespace " + term.ShellWord(d.Node.Namespace)
	if d.Profile != "" {
		line += " --profile " + term.ShellWord(d.Profile)
	}
	return line
}

// checkAttributes asks as a worker does, by a query, since hosted servers refuse the operator API.
func (d *doctor) checkAttributes(ctx context.Context) {
	var missing, fix []string
	for _, name := range contract.SearchAttributes() {
		_, err := d.Node.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: d.Node.Namespace, Query: name + " = 'probe'", PageSize: 1})
		if _, refused := errors.AsType[*serviceerror.InvalidArgument](err); refused {
			missing = append(missing, name)
			fix = append(fix, d.temporalCommand("search-attribute create")+" --name "+name+" --type Keyword")
		} else if err != nil {
			d.note("search attributes", Warning, "cannot list runs: "+err.Error())
			return
		}
	}
	if missing == nil {
		d.note("search attributes", Healthy, strings.Join(contract.SearchAttributes(), ", "))
		return
	}
	d.note("search attributes", Warning, "the server lacks "+strings.Join(missing, ", ")+". Runs work, but cannot be searched for. To add them:", fix...)
}

func (d *doctor) checkWorkers(ctx context.Context) {
	pollers, err := d.Node.Pollers(ctx, d.Queue)
	d.report.Pollers = pollers
	polled := fmt.Sprintf("%d polled the queue %s in the last %.0f s", pollers.Count, d.Queue, node.RecentPoll.Seconds())
	switch {
	case err != nil:
		d.note("workers", Warning, "cannot ask who polls: "+err.Error())
	case pollers.Count == 0:
		d.note("workers", Warning, "none polls the queue "+d.Queue+". 'orch run' needs none; other runs wait for 'orch worker' or 'orch dev'")
	case len(pollers.Release1) > 0:
		d.note("workers", Warning, fmt.Sprintf("%s, %d of release 1", polled, len(pollers.Release1)))
	default:
		d.note("workers", Healthy, polled)
	}
}
