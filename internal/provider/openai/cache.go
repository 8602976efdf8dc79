package openai

import (
	"slices"

	sdk "github.com/sashabaranov/go-openai"
)

// markForCache sets Claude's breakpoints: after the system prompt, at the end, and where the previous request ended.
func markForCache(turns []message) {
	marked, endsTurn := 0, true
	for i, m := range slices.Backward(turns) {
		switch {
		case m.Role == sdk.ChatMessageRoleSystem:
			turns[i].cached = true
		case m.Role == sdk.ChatMessageRoleAssistant:
			endsTurn = true
		case endsTurn && marked < 2 && m.Content != "":
			turns[i].cached, endsTurn = true, false
			marked++
		}
	}
}
