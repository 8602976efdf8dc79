package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/store"
)

// View joins a run's events to its partial texts. History decides which calls are open, so text that outlives its call is never shown.
type View struct{ calls []*call }

type call struct {
	Event
	text string // its latest part
	end  int    // the length of all of it
}

func (v *View) find(step int) int {
	return slices.IndexFunc(v.calls, func(c *call) bool { return c.Step == step })
}

// Streaming reports whether a model call is open.
func (v *View) Streaming() bool { return len(v.calls) > 0 }

// Apply gives the event, after whatever settles the text of a model call that it ends.
func (v *View) Apply(e Event) (events []Event) {
	i := v.find(e.Step)
	switch {
	case e.Kind == Reset: // The calls that are open are told again.
		v.calls = nil
	case e.Kind != Model:
	case e.Outcome == Started:
		v.calls = append(v.calls, &call{Event: e})
	case i >= 0:
		c, reply := v.calls[i], ""
		v.calls = slices.Delete(v.calls, i, i+1)
		if e.Outcome == OK {
			reply, e.Text = e.Text, ""
		}
		if c.end > len(reply) || !strings.HasSuffix(reply[:c.end], c.text) {
			events, c.end = append(events, Event{Kind: Replaced, Step: e.Step}), 0
		}
		if rest := reply[c.end:]; rest != "" {
			events = append(events, Event{Kind: Text, Step: e.Step, Text: rest})
		}
	}
	return append(events, e)
}

// Extend gives the text that is new.
func (v *View) Extend(partials []store.Partial) (events []Event) {
	for _, p := range partials {
		i, end := v.find(p.Step), p.Offset+len(p.Text)
		if i < 0 || end <= v.calls[i].end {
			continue
		}
		c, fresh := v.calls[i], "…"+p.Text
		cut := c.end < p.Offset
		if !cut {
			fresh = p.Text[c.end-p.Offset:]
		}
		c.text, c.end = p.Text, end
		events = append(events, Event{Kind: Text, Step: p.Step, Text: fresh, Cut: cut})
	}
	return events
}

// Line tells a person that a call or a wait has begun or ended.
func (e Event) Line() string {
	call := fmt.Sprintf("[%d] %s", e.Step, e.Kind)
	switch {
	case e.Kind == Retry:
		return "the run is retried"
	case e.Kind == Reset:
		return "the run is reset to an earlier point"
	case e.Outcome == Waits && e.Kind == Receive:
		return "the run waits for the event " + e.Name
	case e.Outcome == Waits && e.Kind == Ask:
		return fmt.Sprintf("request %s waits for an answer: %s", e.Name, e.Text)
	case e.Outcome == Waits:
		return fmt.Sprintf("request %s waits for approval: %s", e.Name, e.Text)
	case e.Outcome == Started && e.Text != "": // the summary has the name
		return call + ": " + e.Text
	}
	if e.Kind != Model && e.Kind != e.Name && e.Name != "" {
		call += " " + e.Name
	}
	if e.Outcome != "" {
		call += " " + e.Outcome
	}
	if e.By != "" {
		call += " by " + e.By
	}
	isLetter := e.Kind == Receive || e.Kind == string(effect.SteerLetter)
	switch {
	case e.Proposed != "":
		return fmt.Sprintf("%s, edited to %s from %s", call, e.Args, e.Proposed)
	case e.Text == "", e.Outcome == OK && !isLetter: // a result may be the reply, which is not shown twice
		return call
	}
	return call + ": " + e.Text
}

// Texts gives the latest text of each open call that has any, in the order in which they began.
func (v *View) Texts() (texts []Event) {
	for _, c := range v.calls {
		if c.text != "" {
			texts = append(texts, Event{Kind: Text, Step: c.Step, Name: c.Name, Text: c.text})
		}
	}
	return texts
}
