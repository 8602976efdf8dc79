package toolenv

import (
	"context"
	"errors"

	"github.com/orchard/orchard/internal/core/effect"
)

// Files keeps images and PDFs in the store, for the calling run.
type Files interface {
	// Keep fails for anything else, and with a Transient error if the store does.
	Keep(ctx context.Context, name string, data []byte) (effect.File, error)
	// Attach has a file go with the call's result, whose value has no place for it.
	Attach(file effect.File)
}

// KeepFile is Files.Keep for the call that ctx belongs to.
func KeepFile(ctx context.Context, name string, data []byte) (effect.File, error) {
	files := From(ctx).Files
	if files == nil {
		return effect.File{}, errors.New("there is no store to keep a file in")
	}
	return files.Keep(ctx, name, data)
}
