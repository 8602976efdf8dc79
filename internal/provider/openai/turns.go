package openai

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/provider"
)

const (
	// bridge is what an assistant says where a server wants its turn between results and the user.
	bridge = "I have the results."
	// noReasoningKept stands for the reasoning of a message that has none, since DeepSeek refuses an empty one.
	noReasoningKept = " "
	// foreignSignature is the one that Google documents for calls that Gemini did not make.
	foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// fitTurns makes a conversation one that this server accepts, whoever wrote its turns.
func fitTurns(turns []message, quirks []string) []message {
	turns = slices.DeleteFunc(turns, func(m message) bool {
		return m.Role == sdk.ChatMessageRoleAssistant && len(m.ToolCalls) == 0 && strings.TrimSpace(m.Content) == ""
	})
	if slices.Contains(quirks, strictTurns) {
		turns = alternating(withShortIDs(turns))
	}
	wantsReasoning, wantsSignatures := slices.Contains(quirks, alwaysReasoning), slices.Contains(quirks, signedCalls)
	for i := range turns {
		m := &turns[i]
		switch {
		case m.Role != sdk.ChatMessageRoleAssistant:
		case wantsReasoning && m.Reasoning == "":
			m.Reasoning = noReasoningKept
		case !wantsReasoning && len(m.ToolCalls) == 0:
			m.Reasoning = ""
		}
		// Gemini signs only the first call of a message.
		if wantsSignatures && len(m.ToolCalls) > 0 && m.ToolCalls[0].Extra == nil {
			m.ToolCalls[0].Extra = json.RawMessage(foreignSignature)
		}
	}
	return turns
}

// withShortIDs gives each call an ID of nine letters and digits.
func withShortIDs(turns []message) []message {
	short := func(id string) string {
		if id == "" || mistralID.MatchString(id) {
			return id
		}
		return provider.Digest(id)
	}
	for i, m := range turns {
		turns[i].ToolCallID = short(m.ToolCallID)
		for j, call := range m.ToolCalls {
			m.ToolCalls[j].ID = short(call.ID)
		}
	}
	return turns
}

// alternating joins neighbours of one role, and lets the assistant speak between results and the user.
func alternating(turns []message) []message {
	var out []message
	for _, m := range turns {
		var last message
		if len(out) > 0 {
			last = out[len(out)-1]
		}
		switch {
		case m.Role == sdk.ChatMessageRoleUser && last.Role == sdk.ChatMessageRoleTool:
			out = append(out, message{Role: sdk.ChatMessageRoleAssistant, Content: bridge})
		case m.Role == last.Role && m.Role != sdk.ChatMessageRoleTool:
			m.Content = last.Content + "\n\n" + m.Content
			m.attachments = slices.Concat(last.attachments, m.attachments)
			out = out[:len(out)-1]
		}
		out = append(out, m)
	}
	return out
}
