package files

import (
	"context"
	"errors"
	"io/fs"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// checkMarkers refuses content that has «NAME» if the file would lose that variable's value by it, and otherwise warns of the marker.
func (p *place) checkMarkers(ctx context.Context, content string, replaces bool) error {
	redactor := toolenv.From(ctx).Redactor
	names := redactor.MarkedIn([]byte(content))
	var before string
	if names != nil && replaces {
		var err error
		if before, err = p.currentText(ctx); err != nil {
			return err
		}
	}
	for _, name := range names {
		if redactor.Occurrences(name, before) > redactor.Occurrences(name, content) {
			return secret.WrittenBack(name)
		}
		toolenv.Warn(ctx, "%s is written with %s, and not with the value of %s; for the value, pass env.%[3]s itself or call env.%[3]s.reveal() first", p.name, value.Placeholder(name), name)
	}
	return nil
}

// currentText is empty for a file that does not exist, or that read_file could not have given.
func (p *place) currentText(ctx context.Context) (string, error) {
	data, err := p.read(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errTooLarge) {
		return "", err
	}
	if decoded, err := fileText(data); err == nil {
		return decoded, nil
	}
	return string(data), nil
}
