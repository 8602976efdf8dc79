package files

import (
	"context"
	"path/filepath"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func loadFile(ctx context.Context, args pathArgs) (loaded effect.File, err error) {
	err = at(ctx, args.Path, reading, func(p *place) error {
		data, err := p.read(ctx)
		if err != nil {
			return err
		}
		loaded, err = toolenv.KeepFile(ctx, filepath.Base(args.Path), data)
		return err
	})
	return loaded, err
}
