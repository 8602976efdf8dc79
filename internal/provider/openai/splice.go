package openai

import (
	"slices"
)

// splice notices a second completion in the stream of one. Some servers give each chunk a new ID,
// and some repeat the role in each, so a new beginning counts only from a server that does neither.
type splice struct {
	id        string // of the last chunk
	steady    bool   // a chunk has continued another under the same ID
	restarted bool   // a chunk has begun anew, under another ID, after the model had written
}

func (s *splice) found(c chunk, sofar *assembly) bool {
	if c.ID == "" || len(c.Choices) == 0 || c.Choices[0].Delta == nil {
		return false
	}
	d := c.Choices[0].Delta
	reopens := func(call callDelta) bool {
		earlier := sofar.calls.continued(call)
		return call.Function.Name != "" && earlier != nil && earlier.name != ""
	}
	if string(c.ID) == s.id {
		s.steady = s.steady || d.Role == ""
	} else if s.id != "" && sofar.written > 0 {
		s.restarted = s.restarted || d.Role != "" || slices.ContainsFunc(d.ToolCalls, reopens)
	}
	s.id = string(c.ID)
	return s.steady && s.restarted
}
