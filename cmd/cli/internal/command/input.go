package command

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/text"
)

// readMessage reads all of in, less a byte order mark and the last line break.
func readMessage(ctx context.Context, in io.Reader) (string, error) {
	return interruptibly(ctx, func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(in, service.MaxMessage+1))
		if err != nil {
			return "", fmt.Errorf("reading the message: %w", err)
		}
		if len(data) > service.MaxMessage {
			return "", service.ErrLongMessage
		}
		message, ended := strings.CutSuffix(text.TrimBOM(string(data)), "\n")
		if ended {
			message = strings.TrimSuffix(message, "\r")
		}
		return message, nil
	})
}

// interruptibly gives up on a read, which no context can end, when ctx is done.
func interruptibly(ctx context.Context, read func() (string, error)) (string, error) {
	var (
		text string
		err  error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		text, err = read()
	}()
	select {
	case <-ctx.Done():
		return "", errInterrupted
	case <-done:
		return text, err
	}
}
