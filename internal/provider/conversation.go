package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

const (
	maxNameLength = 64
	maxIDLength   = 40 // OpenAI's limit
	madeIDLength  = 9  // Mistral takes no other
	noResult      = `{"error": "the call was interrupted and has no result"}`
)

var unsafeCharacter = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// Digest gives nine letters and digits that stand for a text.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:madeIDLength]
}

// SafeName gives a name that every provider accepts for a tool or a schema.
// A valid name stays as it is, and different names stay different.
func SafeName(name string) string {
	safe := unsafeCharacter.ReplaceAllString(name, "_")
	if safe == name && name != "" && len(name) <= maxNameLength {
		return name
	}
	return safe[:min(len(safe), maxNameLength-madeIDLength-1)] + "_" + Digest(name)
}

// SafeID gives the ID under which to show one provider a call that another made.
func SafeID(id string) string {
	if id == "" || len(id) > maxIDLength || unsafeCharacter.MatchString(id) {
		return Digest(id)
	}
	return id
}

// SafeArgs gives a call's arguments as providers take them back: a JSON object.
// Anything else becomes an empty one, and the call's result says what was wrong.
func SafeArgs(args string) string {
	if strings.HasPrefix(strings.TrimSpace(args), "{") && json.Valid([]byte(args)) {
		return args
	}
	return "{}"
}

// Tidy mends the calls of a reply to this request, in place. Each gets an ID
// that is unique in the conversation, the tool's own name where SafeName
// changed it, and an empty object where it has no arguments.
func (r Request) Tidy(calls []effect.Call) {
	if len(calls) == 0 {
		return
	}
	used := map[string]bool{"": true}
	for _, m := range r.Messages {
		for _, call := range m.Calls {
			used[call.ID] = true
		}
	}
	names := map[string]string{}
	for _, tool := range r.Tools {
		names[SafeName(tool.Name)] = tool.Name
	}
	for i := range calls {
		call := &calls[i]
		for used[call.ID] {
			call.ID = Digest(call.ID + "/" + strconv.Itoa(len(used)))
		}
		used[call.ID] = true
		if name, offered := names[call.Name]; offered {
			call.Name = name
		}
		if args := strings.TrimSpace(call.Args); args == "" || args == "null" {
			call.Args = "{}"
		}
	}
}

// Paired gives the messages with every call followed by exactly one result.
// A missing result becomes an error, and a result without a call becomes the user's text.
func Paired(messages []Message) []Message {
	out := make([]Message, 0, len(messages))
	var waiting []effect.Call
	var strays []Message
	closeBatch := func() {
		for _, call := range waiting {
			out = append(out, Message{Message: effect.Message{Role: effect.Tool, CallID: call.ID, Text: noResult, IsError: true}})
		}
		out, waiting, strays = append(out, strays...), nil, nil
	}
	for _, m := range messages {
		if m.Role != effect.Tool {
			closeBatch()
			out, waiting = append(out, m), slices.Clone(m.Calls)
		} else if at := slices.IndexFunc(waiting, func(c effect.Call) bool { return c.ID == m.CallID }); at >= 0 {
			out, waiting = append(out, m), slices.Delete(waiting, at, at+1)
		} else {
			strays = append(strays, Message{Message: effect.Message{Role: effect.User, Text: m.Text}, Attachments: m.Attachments})
		}
	}
	closeBatch()
	return out
}

// EstimateTokens guesses the tokens in so many bytes, for a provider that reports none. It is never zero.
func EstimateTokens(bytes int) int64 {
	const bytesPerToken = 4
	return int64(bytes/bytesPerToken + 1)
}

// Usage is what is known of a call's cost once its reply has ended.
type Usage struct {
	Reported      policy.Tokens
	OutputIsFinal bool // the reported output is not just the count at the start of a stream
	RequestBytes  int
	WrittenBytes  int
	MaxTokens     int // 0 if none was asked for
}

// Bill gives the reported usage, with an estimate for each side that a server left out.
func (u Usage) Bill() (tokens policy.Tokens, estimated bool) {
	tokens = u.Reported
	if tokens.Prompt() == 0 {
		tokens.Input, estimated = EstimateTokens(u.RequestBytes), true
	}
	if (!u.OutputIsFinal || tokens.Output == 0) && (estimated || u.WrittenBytes > 0) {
		written := EstimateTokens(u.WrittenBytes)
		if u.MaxTokens > 0 {
			written = min(written, int64(u.MaxTokens))
		}
		tokens.Output, estimated = max(tokens.Output, written), true
	}
	return tokens, estimated
}
