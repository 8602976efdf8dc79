package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// How long a run's page waits for history to be read, before it shows what is known: when it
// is opened, and when it is drawn again for somebody who has it before them.
const (
	openingPatience   = 600 * time.Millisecond
	followingPatience = 5 * time.Second
)

// maxWriting is how many model calls have their text shown as it is written.
const maxWriting = 4

func (c *console) addRun() {
	const run = Root + "runs/{id}"
	c.page("GET "+run, showRun)
	c.page("GET "+run+"/steps/{step}", showCall)
	c.page("GET "+run+"/changes", showChanges)
	c.page("GET "+run+"/previews", sendPreviews)
	c.page("POST "+run+"/steer", steerRun)
	c.page("POST "+run+"/stop", stopRun)
	c.page("POST "+run+"/retry", retryRun)
}

// runPage is what the template "run" shows, in the console and in the single file.
type runPage struct {
	*service.RunView
	Rows  []stepRow
	Page  stepPage
	Caps  []runCap
	Curve *spendCurve

	// These are the console's.
	URL      string // of the run
	From     int    // the step that the page was asked to begin at
	MayRead  bool   // the prompts and the files
	Requests []*request
	Writing  []stepRow
	// Problem says why a form was refused, and Typed has its text.
	Problem, Typed string

	// These are the single file's. Lacks says what could not be read for it.
	Written time.Time
	Changes *changeList
	Lacks   []string
}

func newRunPage(view *service.RunView) *runPage {
	return &runPage{RunView: view, Caps: capsOver(view), Curve: curveOf(view.Trace)}
}

// Name is the run's ID as its tenant knows it.
func (p *runPage) Name() string { return p.Owner.Short(p.Run.ID) }

// Input is what the run was started with. The status has only its beginning.
func (p *runPage) Input() string {
	if p.Trace.Input == "" || p.Trace.Input == "null" {
		return p.Run.Input
	}
	return p.Trace.Input
}

// Took is the time from the first step to the last, or to now.
func (p *runPage) Took() time.Duration { return time.Duration(p.Trace.MS) * time.Millisecond }

// Follows reports whether there may be more to show in a moment.
func (p *runPage) Follows() bool { return p.Run.State.Open() || p.Trace.Partial || p.Trace.Behind }

// MayRetry reports whether the run has ended in a way that a retry can mend.
func (p *runPage) MayRetry() bool { return p.Run.State == runs.Failed || p.Run.State == runs.Canceled }

// StoppedBy names what has stopped the run, or a part of it, if anything has.
func (p *runPage) StoppedBy() string {
	if p.Run.StoppedBy == nil {
		return ""
	}
	return *p.Run.StoppedBy
}

func (v *visit) runPage(patience time.Duration) (*runPage, error) {
	view, err := v.caller.View(v.ctx, v.runID(), patience)
	if err != nil {
		return nil, err
	}
	p := newRunPage(view)
	p.URL, p.MayRead = runURL(view.Run.ID), v.caller.May(service.ApproveRole)
	p.Requests = requestsOf(v.caller, view.Run, p.URL)
	p.From, _ = strconv.Atoi(v.r.URL.Query().Get("from")) // Anything else is the newest page.
	nodes, page := pageOf(view.Trace.Nodes, p.From)
	p.Rows, p.Page = rowsOf(nodes, view.Trace.MS), page
	for i, row := range p.Rows {
		if p.MayRead && row.hasCall() {
			p.Rows[i].Source = fmt.Sprintf("%s/steps/%d", p.URL, row.Step)
		}
	}
	for _, n := range view.Trace.Nodes {
		if n.IsModelCall() && n.Outcome == "open" && len(p.Writing) < maxWriting {
			p.Writing = append(p.Writing, stepRow{Node: n})
		}
	}
	return p, nil
}

func showRun(v *visit) error {
	patience := openingPatience
	if v.r.URL.Query().Has("following") {
		patience = followingPatience
	}
	p, err := v.runPage(patience)
	if err != nil {
		return err
	}
	return v.show("run", p)
}

// runDetail is a page of its own for what a run's page fetches when it is needed.
type runDetail struct {
	Run     string
	Call    *shownCall
	Changes *changeList
}

func showCall(v *visit) error {
	step, err := strconv.Atoi(v.r.PathValue("step"))
	if err != nil {
		return refusal{http.StatusNotFound, "A step is named by its number."}
	}
	call, err := v.caller.Call(v.ctx, v.runID(), step)
	if err != nil {
		return err
	}
	return v.show("run-detail", runDetail{Run: v.runID(), Call: &shownCall{call}})
}

func showChanges(v *visit) error {
	changes, err := v.caller.Changes(v.ctx, v.runID())
	if err != nil {
		return err
	}
	return v.show("run-detail", runDetail{Run: v.runID(), Changes: listChanges(changes)})
}

func sendPreviews(v *visit) error {
	partials, err := v.caller.Previews(v.ctx, v.runID())
	if err != nil {
		return err
	}
	type preview struct {
		Step int    `json:"step"`
		Text string `json:"text"`
	}
	previews := []preview{}
	for _, p := range partials {
		if p.Offset > 0 {
			p.Text = "…" + p.Text
		}
		previews = append(previews, preview{p.Step, p.Text})
	}
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(v.w).Encode(previews) // The visitor may have left.
	return nil
}

func steerRun(v *visit) error {
	return v.backToRun("steered", v.sendToRun(effect.Letter{Kind: effect.SteerLetter, Text: v.typed("text")}))
}

func stopRun(v *visit) error {
	return v.backToRun("stopped", v.sendToRun(effect.Letter{Kind: effect.StopLetter}))
}

func retryRun(v *visit) error {
	_, err := v.caller.Retry(v.ctx, v.runID(), service.RetryOrder{})
	return v.backToRun("retried", err)
}

func (v *visit) sendToRun(letter effect.Letter) error {
	delivery, err := v.caller.Send(v.ctx, v.runID(), service.Draft{Letter: letter})
	if err != nil {
		return err
	}
	return service.Unused(delivery)
}

// backToRun ends a form's request with a notice, or with why it was refused and the text that it had.
func (v *visit) backToRun(notice string, refused error) error {
	if refused == nil {
		return v.redirect(runURL(v.runID()) + "?done=" + notice)
	}
	p, err := v.runPage(openingPatience)
	if err != nil {
		return refused
	}
	var status int
	status, p.Problem = v.explain(refused)
	p.Typed = v.typed("text")
	return v.showWith(status, "run", p)
}
