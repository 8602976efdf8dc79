package console

import (
	"context"
	"errors"
	"html/template"
	"io"
	"time"

	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/service"
)

// WriteRun writes a run's page as one file, which has every step and call, no script or form, and nothing to fetch.
// The page says so where the store lacks the calls or the files.
func WriteRun(ctx context.Context, w io.Writer, caller *service.Caller, id string) error {
	view, err := caller.View(ctx, id, 0)
	if err != nil {
		return err
	}
	if view.Unread != "" {
		return errors.New(view.Unread)
	}
	p := newRunPage(view)
	p.Written, p.Rows = time.Now(), rowsOf(view.Trace.Nodes, view.Trace.MS)
	calls, err := caller.Calls(ctx, id)
	if err != nil {
		p.Lacks = append(p.Lacks, "Some calls are shown only in short: "+err.Error())
	}
	p.addCalls(calls)
	if changes, err := caller.Changes(ctx, id); err != nil {
		p.Lacks = append(p.Lacks, "The workspace's changes are missing: "+err.Error())
	} else {
		p.Changes = listChanges(changes)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.writeFile(w)
}

func (p *runPage) addCalls(calls map[int]*trace.Call) {
	for i, row := range p.Rows {
		if call := calls[row.Step]; call != nil && row.hasCall() {
			p.Rows[i].Call = &shownCall{call}
		}
	}
}

func (p *runPage) writeFile(w io.Writer) error {
	shared, errShared := files.ReadFile("static/console.css")
	own, errOwn := files.ReadFile("static/run.css")
	if err := errors.Join(errShared, errOwn); err != nil {
		return err
	}
	style := template.CSS(string(shared) + string(own)) //nolint:gosec // These are our own files.
	return pages()["run"].ExecuteTemplate(w, "run-file", struct {
		Style template.CSS
		Page  *runPage
	}{style, p})
}
