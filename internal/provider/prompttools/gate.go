package prompttools

import "strings"

// gate shows a reply as it arrives, up to where it might turn out to be a call.
type gate struct {
	show  func(string)
	text  strings.Builder
	shown int
	begun bool // something other than space has come
	shut  bool
}

func (g *gate) add(delta string) {
	g.text.WriteString(delta)
	if g.shut {
		return
	}
	text := g.text.String()
	if !g.begun {
		start := strings.TrimLeft(delta, space)
		g.begun = start != ""
		g.shut = g.begun && strings.ContainsAny(start[:1], "{[`")
		if g.shut || !g.begun {
			return
		}
	}
	end := g.shown
	for ; end < len(text); end++ {
		if text[end] != '<' {
			continue
		}
		for _, tag := range []string{openCall, openThink, closeThink} {
			g.shut = strings.HasPrefix(text[end:], tag)
			if g.shut || strings.HasPrefix(tag, text[end:]) {
				g.release(end)
				return
			}
		}
	}
	g.release(end)
}

func (g *gate) release(end int) {
	if end > g.shown {
		g.show(g.text.String()[g.shown:end])
		g.shown = end
	}
}
