package web

import (
	"context"
	"fmt"
	"path"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/readable"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func fetchFile(ctx context.Context, args pageArguments) (effect.File, error) {
	response, err := get(ctx, args.URL)
	if err != nil {
		return effect.File{}, err
	}
	if err := readable.CheckStatus(response); err != nil {
		return effect.File{}, err
	}
	name := path.Base(response.URL.Path)
	if name == "." || name == "/" {
		name = response.URL.Hostname()
	}
	file, err := toolenv.KeepFile(ctx, name, response.Body)
	if err != nil {
		return effect.File{}, fmt.Errorf("cannot use what %s sent: %w", response.URL.Host, err)
	}
	return file, nil
}
