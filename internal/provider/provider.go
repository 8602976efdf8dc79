// Package provider defines what every model provider takes and gives.
package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
)

// Provider is one model at one provider. It is safe for concurrent use.
type Provider interface {
	// Complete makes exactly one request, and leaves retries to the machine.
	// The reply counts only if the fault is nil. The end of ctx is a retryable fault.
	Complete(ctx context.Context, req Request) (Reply, *effect.ModelFault)
}

// Config names a model and says how to reach it. Secrets are already filled in.
type Config struct {
	Provider string
	Name     string
	APIKey   string
	BaseURL  string // empty means the provider's own
	Script   string // the YAML text of a mock that is not echo
}

// Maker tags the opaque data that this provider makes. Two servers behind one
// provider name differ, and the address is hashed because it may be a secret.
func (c Config) Maker() string {
	if c.BaseURL == "" {
		return c.Provider
	}
	sum := sha256.Sum256([]byte(strings.TrimRight(c.BaseURL, "/")))
	return c.Provider + ":" + hex.EncodeToString(sum[:8])
}

// Request is a whole conversation and what is asked of the next reply.
type Request struct {
	System      string
	Tools       []effect.ToolDef
	Messages    []Message
	Schema      json.RawMessage // of the reply; its root need not be an object
	SchemaName  string
	MaxTokens   int
	Temperature *float64
	Effort      ir.Effort // empty leaves it to the model
	Quirks      []string  // those that earlier faults of this model asked for
	Turn        int       // the position in a mock's script, from 0
	// OnText, if set, gets the reply's text as it arrives, on the goroutine that called Complete.
	OnText func(delta string)
}

// Message is a message as it is stored between calls.
type Message struct {
	effect.Message
	Opaque Opaque `json:"opaque,omitzero"`
	// Attachments are those of Files that the model is to be sent. They are never stored.
	Attachments []Attachment `json:"-"`
}

// Opaque is what a provider wants back with its own message, such as signed reasoning.
type Opaque struct {
	Maker string `json:"maker"` // a Config.Maker
	// Data is a string, since encoding would reformat raw JSON.
	Data string `json:"data"`
	Seal string `json:"seal,omitempty"` // of the conversation to which CompleteSigned has bound the data
}

// For gives the data if this maker made it, and otherwise nothing.
func (o Opaque) For(maker string) string {
	if o.Maker != maker {
		return ""
	}
	return o.Data
}

// Reply is a model's answer, and the message that continues the conversation with it.
type Reply struct {
	effect.ModelReply
	Message  Message
	Warnings []string // for people
}

// NewReply pairs an answer with its message.
func NewReply(answer effect.ModelReply, opaque Opaque) Reply {
	said := effect.Message{Role: effect.Assistant, Text: answer.Text, Calls: answer.Calls}
	return Reply{ModelReply: answer, Message: Message{Message: said, Opaque: opaque}}
}

// RetryableStatus tells whether an HTTP status stands for trouble that will pass.
func RetryableStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return false
	}
	return status >= http.StatusInternalServerError
}
