package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/trace"
)

// stepsPerPage keeps the page of a long run quick to draw, and to draw again.
const stepsPerPage = 200

// maxTitle is about a line of a row, in bytes.
const maxTitle = 80

// stepRow is one step as a row of the tree.
type stepRow struct {
	*trace.Node
	// Left and Width place its bar on the timeline, in percent.
	Left, Width string
	// Source is where the console fetches its whole call. The single file has the Call itself.
	Source string
	Call   *shownCall
}

func rowsOf(nodes []*trace.Node, runMS int64) []stepRow {
	rows := make([]stepRow, len(nodes))
	for i, n := range nodes {
		const leastWidth = 10_000 // as a part of the whole
		rows[i] = stepRow{Node: n, Left: share(n.StartMS, runMS), Width: share(max(n.MS*leastWidth, runMS, 1), runMS*leastWidth)}
	}
	return rows
}

// share gives a part of a whole in percent, from 0 to 100.
func share[N ~int64](part, whole N) string {
	return fmt.Sprintf("%.2f", min(max(100*float64(part)/float64(max(whole, 1)), 0), 100))
}

// Title is what the row says after its kind: what a request asks, what a model or a message says, or the call's name.
func (r stepRow) Title() string {
	switch {
	case r.IsRequest():
		return value.Clip(cmp.Or(r.Args, r.Name), maxTitle)
	case r.Kind == "tool", r.Kind == "skill":
		return value.Clip(r.Name+" "+strings.TrimSuffix(r.Args, "{}"), maxTitle)
	case r.Kind == "delegate":
		return value.Clip(r.Args, maxTitle)
	case r.IsModelCall(), r.Name == r.Kind:
		return value.Clip(strings.TrimPrefix(r.Name, r.Kind)+" "+r.Text, maxTitle)
	}
	return strings.TrimPrefix(r.Name, r.Kind+" ")
}

// Hue sorts steps by who does the work: a model, a tool, the steps beneath, somebody who is waited for, or the run itself.
func (r stepRow) Hue() string {
	switch {
	case r.IsModelCall():
		return "model"
	case r.Kind == "tool":
		return "tool"
	case r.Kind == "skill", r.Kind == "delegate":
		return "others"
	case r.IsRequest(), r.Kind == "event", r.Kind == "sleep", r.Kind == "steer", r.Kind == "stop":
		return "wait"
	}
	return "itself"
}

// State is the word that marks a row, and is empty if the step went well.
func (r stepRow) State() string {
	switch {
	case r.Outcome == "ok":
		return ""
	case r.Outcome != "open":
		return r.Outcome
	case r.Hue() == "wait":
		return "waiting"
	}
	return "running"
}

// Tone is the class of State's badge.
func (r stepRow) Tone() string {
	switch state := r.State(); state {
	case "waiting", "running", "canceled":
		return state
	}
	return "failed"
}

// Lasts tells a call or a wait from a message, which takes no time.
func (r stepRow) Lasts() bool { return r.IsEffect || r.Hue() == "tool" || r.Hue() == "others" }

// Took is how long the step has taken.
func (r stepRow) Took() time.Duration { return time.Duration(r.MS) * time.Millisecond }

// hasCall reports whether history has more of the step than its row does.
func (r stepRow) hasCall() bool { return r.IsEffect && (r.IsModelCall() || r.Kind == "tool") }

// stepPage tells which rows a page has, counted from 1, and the steps at which its neighbours begin.
type stepPage struct {
	First, Last, Total     int
	Oldest, Earlier, Later int // 0 where there is no such page
}

// pageOf gives the page that begins at a step, or the newest rows if the trace has no such step.
func pageOf(nodes []*trace.Node, from int) (shown []*trace.Node, page stepPage) {
	start := slices.IndexFunc(nodes, func(n *trace.Node) bool { return n.Step == from })
	if start < 0 {
		start = max(len(nodes)-stepsPerPage, 0)
	}
	end := min(start+stepsPerPage, len(nodes))
	page = stepPage{First: start + 1, Last: end, Total: len(nodes)}
	if start > 0 {
		page.Oldest, page.Earlier = nodes[0].Step, nodes[max(start-stepsPerPage, 0)].Step
	}
	if end < len(nodes) {
		page.Later = nodes[end].Step
	}
	return nodes[start:end], page
}

// shownCall is a whole call, with its conversation cut where the model last spoke.
type shownCall struct{ *trace.Call }

// Before are the messages up to the model's last one, and Latest those since.
func (c shownCall) Before() []trace.Message { return c.Request.Messages[:c.spoken()] }
func (c shownCall) Latest() []trace.Message { return c.Request.Messages[c.spoken():] }

func (c shownCall) spoken() int {
	for i, m := range slices.Backward(c.Request.Messages) {
		if m.Role == effect.Assistant {
			return i + 1
		}
	}
	return 0
}
