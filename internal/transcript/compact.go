package transcript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider"
)

const (
	dropped    = "[dropped to save room]"
	cutNote    = "\n[cut to fit the model's window]"
	fenceOpen  = "\n" + effect.FenceOpen + "\n"
	fenceClose = effect.FenceClose
	leastKept  = 200 // bytes of a result that is cut
)

// Size is the conversation's size, as effect.Message.Size counts it.
func (c *Conversation) Size() int64 {
	size := effect.OpeningSize(c.System, c.Tools)
	for _, m := range c.Messages {
		size += m.Size()
	}
	return size
}

// Compact gives a smaller conversation, which is not saved yet, or else the text that
// must first be summarised. It always keeps the goal, what people added to it, and the last exchange, and
// removes a call only together with its result.
func (c *Conversation) Compact(ask *effect.Compact) (smaller *Conversation, old string) {
	goal, last := 0, len(c.Messages)
	for i, m := range c.Messages {
		if m.Role == effect.User && !m.Summary && !m.Steers {
			goal, last = i, len(c.Messages)
		} else if len(m.Calls) > 0 {
			last = i
		}
	}
	instructions := []provider.Message{c.Messages[goal]}
	for _, m := range c.Messages[:last] {
		if m.Steers {
			instructions = append(instructions, m)
		}
	}
	smaller = &Conversation{System: c.System, Tools: c.Tools, Messages: slices.Clone(c.Messages)}
	if ask.Summary != "" {
		summary := provider.Message{Message: effect.Message{Role: effect.User, Text: ask.Summary, Summary: true}}
		smaller.Messages = slices.Concat(instructions, []provider.Message{summary}, c.Messages[last:])
	} else {
		smaller.dropFiles(last, ask.Target)
		size := smaller.Size()
		for i := 0; i < last && size > ask.Target; i++ {
			if m := &smaller.Messages[i]; m.Role == effect.Tool && len(m.Text) > len(dropped) {
				size, m.Text = size-int64(len(m.Text)-len(dropped)), dropped
			}
		}
		// A summary is worth its price only if it frees a good part of the window.
		rest := Conversation{System: c.System, Tools: c.Tools, Messages: slices.Concat(instructions, c.Messages[last:])}
		if size > ask.Target && size-rest.Size() > ask.Target/2 {
			return nil, record(c.Messages[:last], int(ask.Limit*3/4))
		}
	}
	smaller.cutMemory(ask.Limit)
	smaller.dropFiles(len(smaller.Messages), ask.Limit)
	smaller.cutResults(ask.Limit)
	return smaller, ""
}

// cutMemory shortens the facts and passages that end the system prompt, if the conversation is too large and they take over half of its room.
func (c *Conversation) cutMemory(limit int64) {
	own, recalled, found := strings.Cut(c.System, fenceOpen)
	if keep := max(int(limit/2)-len(own), leastKept); found && c.Size() > limit && len(recalled) > keep+leastKept {
		c.System = own + fenceOpen + value.Clip(recalled, keep) + cutNote + "\n" + fenceClose
	}
}

// cutResults shortens the longest results until the conversation fits, if that is enough.
func (c *Conversation) cutResults(limit int64) {
	whole := slices.Clone(c.Messages)
	for keep := int(limit); c.Size() > limit && keep > leastKept; keep = keep * 3 / 4 {
		for i, m := range whole {
			if m.Role != effect.Tool || len(m.Text) <= keep {
				continue
			}
			c.Messages[i].Text = value.Clip(m.Text, keep) + cutNote
			if strings.Contains(m.Text, fenceClose) {
				c.Messages[i].Text += "\n" + fenceClose
			}
		}
	}
}

// record writes messages as text of about limit bytes at most, in which the longest are cut first.
func record(messages []provider.Message, limit int) string {
	var lines []string
	for _, m := range messages {
		if m.Text != "" && m.Text != dropped {
			lines = append(lines, fmt.Sprintf("%s: %s", m.Role, m.Text))
		}
		for _, call := range m.Calls {
			lines = append(lines, fmt.Sprintf("called %s %s", call.Name, call.Args))
		}
	}
	for keep := limit; ; keep = keep * 3 / 4 {
		size := 0
		for i := range lines {
			lines[i] = value.Clip(lines[i], keep)
			size += len(lines[i]) + 1
		}
		if size <= limit || keep < leastKept {
			return value.Clip(strings.Join(lines, "\n"), max(limit, leastKept))
		}
	}
}
