package shell

import (
	"strings"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/secret"
)

// capture keeps the start of a stream. It redacts first, so that the cut leaves no part of a secret.
type capture struct {
	stream   *secret.Stream
	limit    int
	overflow func()
	kept     strings.Builder
}

func newCapture(redactor *secret.Redactor, limit int, overflow func()) *capture {
	return &capture{stream: redactor.Stream(), limit: limit, overflow: overflow}
}

func (c *capture) Write(piece []byte) (int, error) {
	if c.kept.Len() <= c.limit {
		c.keep(c.stream.Next(string(piece)))
	}
	return len(piece), nil
}

func (c *capture) keep(text string) {
	c.kept.WriteString(text)
	if c.kept.Len() > c.limit {
		c.overflow()
	}
}

// finish gives the text, which ends in … if it was cut.
func (c *capture) finish() string {
	if c.kept.Len() <= c.limit {
		c.keep(c.stream.Rest())
	}
	text := c.kept.String()
	if len(text) > c.limit {
		text = value.Clip(text, c.limit)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
