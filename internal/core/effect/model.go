package effect

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
)

// ModelCall is one attempt at one model: exactly one request. The machine retries and falls back.
type ModelCall struct {
	Model int `json:"model,omitempty"` // in the agent's Models
	// Block is the `model` block that the program chose, and is empty for the default.
	Block  string    `json:"block,omitempty"`
	Effort ir.Effort `json:"effort,omitempty"`

	// Transcript refers to the system prompt, tools and messages so far, which Messages continue.
	// Without one, System and Tools begin the conversation. With one, they replace its own, if System is set.
	Transcript string    `json:"transcript,omitempty"`
	System     string    `json:"system,omitempty"`
	Tools      []ToolDef `json:"tools,omitempty"`
	Messages   []Message `json:"messages,omitempty"`
	// Keep asks for the conversation, reply included, to be stored and referred to in the reply.
	Keep bool `json:"keep,omitempty"`

	Schema      json.RawMessage `json:"schema,omitempty"` // of the reply; its root need not be an object
	SchemaName  string          `json:"schema_name,omitempty"`
	MaxTokens   int             `json:"max_tokens"`
	Temperature *float64        `json:"temperature,omitempty"`
	// Quirks are those that earlier faults of this model asked for.
	Quirks []string `json:"quirks,omitempty"`
	// Turn is the position in a mock's script, from 0.
	Turn int `json:"turn,omitempty"`
	// Showing is set when the conversation has files.
	Showing *Showing `json:"showing,omitempty"`
	// Prompt is the most tokens that the prompt can have, for a call that costs something. Release 1 left it out.
	Prompt int64 `json:"prompt,omitempty"`
	// Shared is set in a triggered run, for a call that costs something.
	Shared *SharedCap `json:"shared,omitempty"`
}

// SharedCap has the worker reserve a call's cost in the store, under the cap of all of an agent's triggers.
type SharedCap struct {
	Agent  string       `json:"agent"`
	Cap    policy.Money `json:"cap"`
	Price  policy.Price `json:"price"`
	Prompt int64        `json:"prompt"` // in tokens, at most
}

// ToolDef is a tool as a model sees it.
type ToolDef struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"args_schema"`
}

// Role is who a message is from.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one message of a conversation.
type Message struct {
	Role    Role   `json:"role"`
	Text    string `json:"text"`
	Calls   []Call `json:"calls,omitempty"`   // of an assistant
	CallID  string `json:"call_id,omitempty"` // of a tool's result
	IsError bool   `json:"is_error,omitempty"`
	Summary bool   `json:"summary,omitempty"` // a user's message that stands for earlier ones
	Steers  bool   `json:"steers,omitempty"`  // a user's message that came after the goal
	Files   []File `json:"files,omitempty"`   // of a user, or of a tool's result
}

// Call is a model's call of a tool.
type Call struct {
	ID   string `json:"id"` // never empty, and unique in its conversation
	Name string `json:"name"`
	Args string `json:"args"` // as the model wrote them, so possibly not JSON
}

// Finish tells how a reply ended.
type Finish string

// The ways to end. A complete reply has the empty Finish.
const (
	CutOff  Finish = "max_tokens"
	Refused Finish = "refusal"
)

// ModelReply is a model's answer.
type ModelReply struct {
	Text      string        `json:"text,omitempty"`
	Calls     []Call        `json:"calls,omitempty"`
	Finish    Finish        `json:"finish,omitempty"`
	Tokens    policy.Tokens `json:"tokens"`
	Estimated bool          `json:"estimated,omitempty"` // the provider reported no usage
	CutCall   bool          `json:"cut_call,omitempty"`  // it was cut off while it made calls, which are dropped
	// Transcript answers Keep. Where it is empty, the machine sends these messages again with the next.
	Transcript string `json:"transcript,omitempty"`
}

// ModelFault is an attempt that gave no reply.
type ModelFault struct {
	Message      string `json:"message"`
	Status       int    `json:"status,omitempty"`
	Retryable    bool   `json:"retryable,omitempty"`
	RetryAfterMS int64  `json:"retry_after_ms,omitempty"`
	// MaybeBilled is set when the provider had begun to answer, or may have.
	MaybeBilled bool `json:"maybe_billed,omitempty"`
	// Overflow is set when the prompt, with room for the reply, is too long for the model.
	// Window is then its size in tokens, if the provider said.
	Overflow bool  `json:"overflow,omitempty"`
	Window   int64 `json:"window,omitempty"`
	// Quirk names a change to the request that would get it accepted; the machine
	// reports Message once as a warning, and tries again at once with it in Quirks.
	Quirk string `json:"quirk,omitempty"`
}

// What a provider adds to a prompt, in tokens, at most.
const (
	promptOverhead  = 128
	messageOverhead = 16
	toolOverhead    = 32
	toolsOverhead   = 512
)

// Size bounds the tokens that a message takes, by counting its bytes. For its files it only guesses.
func (m Message) Size() int64 {
	size := messageOverhead + len(m.Text) + len(m.CallID)
	for _, call := range m.Calls {
		size += messageOverhead + len(call.ID) + len(call.Name) + len(call.Args)
	}
	for _, file := range m.Files {
		size += int(file.Weight())
	}
	return int64(size)
}

// OpeningSize is Message.Size for what comes before the messages.
func OpeningSize(system string, tools []ToolDef) int64 {
	size := promptOverhead + len(system)
	for i, tool := range tools {
		size += toolOverhead + len(tool.Name) + len(tool.Description) + len(tool.Schema)
		if i == 0 {
			size += toolsOverhead
		}
	}
	return int64(size)
}

// Compact makes a delegation's conversation smaller. Sizes are as Message.Size counts them.
type Compact struct {
	// These four are as in a ModelCall.
	Transcript string    `json:"transcript,omitempty"`
	System     string    `json:"system,omitempty"`
	Tools      []ToolDef `json:"tools,omitempty"`
	Messages   []Message `json:"messages,omitempty"`

	Target int64 `json:"target"` // what to aim for
	Limit  int64 `json:"limit"`  // past this, even the newest results are cut
	// Summary, if set, replaces all but the goal and the last exchange.
	Summary string `json:"summary,omitempty"`
}

// Compacted answers a Compact: with the new conversation, or with the text that must be summarised first.
type Compacted struct {
	Transcript string `json:"transcript,omitempty"`
	Size       int64  `json:"size,omitempty"`
	Old        string `json:"old,omitempty"`
	Files      []File `json:"files,omitempty"` // those that are left
}

// The markers around text from outside.
const (
	FenceOpen  = "<<<external>>>"
	FenceClose = "<<<end-external>>>"
)
