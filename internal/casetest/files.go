package casetest

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

var errNoFiles = errors.New("files is a list of {name, type, size, hash}")

func filesOf(node yaml.Node) (files []effect.File, _ error) {
	list, err := valueOf(node)
	if err != nil || list.IsNull() {
		return nil, err
	}
	if list.Kind() != value.KindList {
		return nil, errNoFiles
	}
	for _, item := range list.Items() {
		file, ok := effect.FileOf(item)
		if !ok {
			return nil, errNoFiles
		}
		files = append(files, file)
	}
	return files, nil
}

func nodeOfFiles(files []effect.File) yaml.Node {
	if len(files) == 0 {
		return yaml.Node{}
	}
	items := make([]value.Value, len(files))
	for i, file := range files {
		items[i] = file.Value()
	}
	return nodeOf(value.List(items))
}
