// Package transcript keeps a model's conversation in the store, so that history
// holds only a reference. Each model call adds one link to a chain of blobs.
package transcript

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/lru"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/store"
)

// Blobs is the part of the store that holds links.
type Blobs interface {
	PutBlob(ctx context.Context, blob store.Blob) (string, error)
	Blob(ctx context.Context, hash string) ([]byte, error)
}

// link is a stored blob: fields may be added, but never changed. The first has System and Tools, and so has one that replaces them.
type link struct {
	Previous string             `json:"previous,omitempty"`
	System   string             `json:"system,omitempty"`
	Tools    []effect.ToolDef   `json:"tools,omitempty"`
	Messages []provider.Message `json:"messages"`
}

// Conversation is a chain put together. Its one user may append to Messages.
type Conversation struct {
	System   string
	Tools    []effect.ToolDef
	Messages []provider.Message

	ref      string // of the last link
	stored   int    // how many of Messages are in links
	bytes    int    // of all links
	reopened bool   // System and Tools are not those in the links
}

// Open gives the conversation its system prompt and tools, in place of any that it had.
func (c *Conversation) Open(system string, tools []effect.ToolDef) {
	c.System, c.Tools, c.reopened = system, tools, true
}

// Archive loads and saves conversations. It is safe for concurrent use.
type Archive struct {
	blobs Blobs
	// idle has the conversations that nobody is using, by reference. Since a user
	// takes one out, it grows in place, and a step costs the same however long it is.
	idle *lru.Cache[*Conversation]
}

// New makes an archive that keeps about cacheBytes of conversations in memory.
func New(blobs Blobs, cacheBytes int) *Archive {
	return &Archive{blobs, lru.New[*Conversation](cacheBytes)}
}

// Load gives the conversation that ref ends, reading only the links that come after what is in memory.
func (a *Archive) Load(ctx context.Context, ref string) (*Conversation, error) {
	c := new(Conversation)
	var unread []link
	bytes := 0
	for at := ref; at != ""; {
		if known, ok := a.idle.Take(at); ok {
			c = known
			break
		}
		var l link
		data, err := a.blobs.Blob(ctx, at)
		if err != nil {
			return nil, fmt.Errorf("loading the conversation: %w", err)
		}
		if err := json.Unmarshal(data, &l); err != nil {
			return nil, fmt.Errorf("conversation %s is %w: %w", at, store.ErrDamaged, err)
		}
		unread, bytes, at = append(unread, l), bytes+len(data), l.Previous
	}
	for _, l := range slices.Backward(unread) {
		if l.Previous == "" || l.System != "" {
			c.System, c.Tools = l.System, l.Tools
		}
		c.Messages = append(c.Messages, l.Messages...)
	}
	c.ref, c.stored, c.bytes = ref, len(c.Messages), c.bytes+bytes
	return c, nil
}

// Save stores what is new in a conversation, on behalf of a run, and gives the reference to all of it.
func (a *Archive) Save(ctx context.Context, c *Conversation, run string) (string, error) {
	l := link{Previous: c.ref, Messages: c.Messages[c.stored:]}
	if c.ref == "" || c.reopened {
		l.System, l.Tools = c.System, c.Tools
	}
	data, err := json.Marshal(l)
	if err != nil {
		return "", err
	}
	ref, err := a.blobs.PutBlob(ctx, store.Blob{Data: data, Run: run, Parent: c.ref})
	if err != nil {
		return "", fmt.Errorf("saving the conversation: %w", err)
	}
	c.ref, c.stored, c.bytes = ref, len(c.Messages), c.bytes+len(data)
	c.reopened = false
	return ref, nil
}

// Release ends the use of a conversation. What was saved of it stays in memory for the next Load.
func (a *Archive) Release(c *Conversation) {
	if c.ref == "" || c.reopened {
		return
	}
	clear(c.Messages[c.stored:])
	c.Messages = c.Messages[:c.stored]
	a.idle.Put(c.ref, c, c.bytes)
}
