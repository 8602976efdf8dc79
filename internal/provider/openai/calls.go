package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

type callDelta struct {
	Index    *int    `json:"index"`
	ID       lenient `json:"id"`
	Function struct {
		Name      string  `json:"name"`
		Arguments lenient `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

type partialCall struct {
	index    *int
	id, name string
	args     []byte
	extra    json.RawMessage
	// echo marks a header that repeated the call before it. It is a call only if arguments follow.
	echo bool
}

func (c *partialCall) hasWholeArgs() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.args), []byte("}")) && json.Valid(c.args)
}

// partialCalls joins fragments into calls. Servers omit or repeat both index and ID, so neither is trusted alone.
type partialCalls []*partialCall

// add takes a fragment, or with whole set, a call of a reply that was not streamed.
func (p *partialCalls) add(d callDelta, whole bool) {
	id, name := string(d.ID), d.Function.Name
	call := p.continued(d)
	switch {
	case whole || call == nil:
		call = &partialCall{index: d.Index}
		*p = append(*p, call)
	case name == "" || call.name == "":
	case name != call.name && id == "" && call.id != "" && len(call.args) == 0:
		call.name += name // the name came in pieces
	case name != call.name || (id != "" && id != call.id) || call.hasWholeArgs():
		call = &partialCall{index: d.Index, echo: name == call.name && (id == "" || id == call.id)}
		*p = append(*p, call)
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	call.args = append(call.args, d.Function.Arguments...)
	if present(d.Extra) {
		call.extra = d.Extra
	}
}

// continued finds the call that a fragment may belong to: the latest at its
// index, and among those, one with its ID.
func (p partialCalls) continued(d callDelta) *partialCall {
	var latest *partialCall
	for _, call := range slices.Backward(p) {
		if d.Index != nil && call.index != nil && *d.Index != *call.index {
			continue
		}
		if d.ID == "" || string(d.ID) == call.id {
			return call
		}
		latest = cmp.Or(latest, call)
	}
	return latest
}

// real leaves out echoes and empty placeholders.
func (p partialCalls) real() partialCalls {
	return slices.DeleteFunc(slices.Clone(p), func(c *partialCall) bool {
		return len(c.args) == 0 && (c.echo || c.name == "")
	})
}
