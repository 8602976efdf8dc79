package shell

import (
	"context"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// capture keeps the start of a stream. It redacts first, so that the cut leaves no part of a secret.
type capture struct {
	stream   *secret.Stream
	limit    int
	overflow func()
	kept     *toolenv.Spool
	err      error // of the spool; the command is left to finish
}

func newCapture(ctx context.Context, limit int, overflow func()) *capture {
	return &capture{stream: toolenv.From(ctx).Redactor.Stream(), limit: limit, overflow: overflow, kept: toolenv.NewSpool(ctx)}
}

func (c *capture) Write(piece []byte) (int, error) {
	if c.keeping() {
		c.keep(c.stream.Next(string(piece)))
	}
	return len(piece), nil
}

func (c *capture) keeping() bool { return c.err == nil && c.kept.Len() <= c.limit }

func (c *capture) keep(text string) {
	_, c.err = c.kept.Write([]byte(text))
	if c.kept.Len() > c.limit {
		c.overflow()
	}
}

// finish waits for room for the text, which ends in … if it was cut.
func (c *capture) finish() (string, error) {
	if c.keeping() {
		c.keep(c.stream.Rest())
	}
	if c.err != nil {
		return "", c.err
	}
	data, err := c.kept.Bytes()
	if err != nil {
		return "", err
	}
	text := string(data)
	if len(text) > c.limit {
		text = value.Clip(text, c.limit)
	}
	return strings.ToValidUTF8(text, "\uFFFD"), nil
}
