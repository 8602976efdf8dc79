package machine

import "github.com/orchard/orchard/internal/core/effect"

// bytesPerToken is a careful guess for text that no model has counted yet.
const bytesPerToken = 3

// conversation is a transcript by reference, with the messages that it does not hold yet.
type conversation struct {
	Transcript string           `json:"transcript,omitempty"`
	System     string           `json:"system,omitempty"`
	Tools      []effect.ToolDef `json:"tools,omitempty"`
	Messages   []effect.Message `json:"messages,omitempty"`

	// Bytes bounds the prompt's tokens for any model. Tokens is a closer bound
	// for the model that last counted them: its count, and the bytes added since.
	Bytes   int64 `json:"bytes"`
	Tokens  int64 `json:"tokens"`
	Counter int   `json:"counter,omitempty"`
	// Likely is not a bound, but the best guess.
	Likely int64 `json:"likely"`
	// Files are all that the messages have, and the first CountedFiles of them are in the count of Counter.
	Files        []effect.File `json:"files,omitempty"`
	CountedFiles int           `json:"counted_files,omitempty"`
	// Reopens is set while the transcript is another program's, so that System and Tools must take the place of its own.
	Reopens bool `json:"reopens,omitempty"`
}

// newConversation begins a conversation with the chosen model.
func (c choice) newConversation(system string, tools []effect.ToolDef) conversation {
	size := effect.OpeningSize(system, tools)
	return conversation{System: system, Tools: tools, Bytes: size, Tokens: size, Counter: c.First, Likely: size / bytesPerToken}
}

func (c *conversation) add(message effect.Message) {
	size := message.Size()
	c.Messages = append(c.Messages, message)
	c.Bytes, c.Tokens, c.Likely = c.Bytes+size, c.Tokens+size, c.Likely+size/bytesPerToken
}

func (c *conversation) say(text string) { c.add(effect.Message{Role: effect.User, Text: text}) }

// accept adds a model's reply.
func (c *conversation) accept(model int, reply *effect.ModelReply) {
	said := effect.Message{Role: effect.Assistant, Text: reply.Text, Calls: reply.Calls}
	c.add(said)
	if prompt := reply.Tokens.Prompt(); !reply.Estimated && prompt > 0 {
		// Reasoning that goes back to the provider is in the output's count, but not in its text.
		c.Counter, c.Tokens = model, prompt+max(said.Size(), reply.Tokens.Output+effect.Message{}.Size())
		c.Likely = prompt + said.Size()/bytesPerToken
		c.CountedFiles = len(c.Files)
	}
	if reply.Transcript != "" {
		c.refer(reply.Transcript)
	}
}

// note comes before a result is taken in.
func (c *conversation) note(result *effect.Result) {
	c.Reopens = result.Past != nil && result.Past.Reopens
}

func (c *conversation) refer(transcript string) {
	c.Transcript, c.Messages = transcript, nil
	if !c.Reopens {
		c.System, c.Tools = "", nil
	}
}

func (c *conversation) bound(model int) int64 {
	if c.Transcript != "" && c.System != "" { // Another model may have counted it, with another opening.
		return max(c.Bytes, c.Tokens) + effect.OpeningSize(c.System, c.Tools)
	}
	if model == c.Counter {
		return c.Tokens
	}
	return max(c.Bytes, c.Tokens)
}
