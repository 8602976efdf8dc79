package live

import (
	"fmt"
	"slices"
	"strings"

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
		if c.end >= p.Offset {
			fresh = p.Text[c.end-p.Offset:]
		}
		c.text, c.end = p.Text, end
		events = append(events, Event{Kind: Text, Step: p.Step, Text: fresh})
	}
	return events
}

// Line tells a person that a call has begun or ended.
func (e Event) Line() string {
	call := fmt.Sprintf("[%d] %s", e.Step, e.Kind)
	if e.Outcome == Started && e.Text != "" { // the summary has the name
		return call + ": " + e.Text
	}
	if e.Kind != Model && e.Kind != e.Name {
		call += " " + e.Name
	}
	if e.Outcome == OK || e.Text == "" { // a result may be the reply, which is not shown twice
		return call + " " + e.Outcome
	}
	return call + " " + e.Outcome + ": " + e.Text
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
