package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/document"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// CallWithFiles is CallWithWords with files for the skill's parameters. Each is a path, or name=path if several parameters take files.
func (s *Service) CallWithFiles(ctx context.Context, p *Program, skill string, words, files []string) (Input, error) {
	var blobs [][]byte
	input, err := p.call(skill, func(f *ir.Func) (json.RawMessage, error) {
		given := map[string][]effect.File{}
		for _, word := range files {
			param, path, err := p.fileParameter(f, word)
			if err != nil {
				return nil, err
			}
			file, blob, err := s.readDocument(ctx, path)
			if err != nil {
				return nil, fmt.Errorf("cannot use the file %s: %w", path, PathCause(err))
			}
			given[param], blobs = append(given[param], file), append(blobs, blob)
		}
		return p.parseWords(f, slices.Concat(words, fileWords(f, given)))
	})
	input.blobs = blobs
	return input, err
}

func (p *Program) fileParameter(f *ir.Func, word string) (param, path string, err error) {
	var names []string
	for _, candidate := range f.Params {
		if t := candidate.Type; p.IsFile(t) || t.Kind == ir.TypeList && p.IsFile(*t.Elem) {
			names = append(names, candidate.Name)
		}
	}
	name, rest, named := strings.Cut(word, "=")
	switch {
	case named && slices.Contains(names, name):
		return name, rest, nil
	case len(names) == 1:
		return names[0], word, nil
	case len(names) == 0:
		return "", "", errors.New("--file needs a parameter of the type file or list<file>")
	}
	return "", "", fmt.Errorf("say which parameter takes %s, as in --file %s=PATH", word, names[0])
}

func (s *Service) readDocument(ctx context.Context, path string) (effect.File, []byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // Merely opening a pipe may never end.
		return effect.File{}, nil, errors.New("it is a folder, pipe or device, not a regular file")
	}
	data, err := ReadAtMost(path, document.MaxBytes+1)
	if err != nil {
		return effect.File{}, nil, err
	}
	return document.New(ctx, filepath.Base(path), data, s.Home)
}

// fileWords writes the files as name=value.
func fileWords(f *ir.Func, given map[string][]effect.File) (words []string) {
	for _, param := range f.Params {
		var values []string
		for _, file := range given[param.Name] {
			values = append(values, file.Value().String())
		}
		if len(values) > 0 && param.Type.Kind == ir.TypeList {
			values = []string{"[" + strings.Join(values, ",") + "]"}
		}
		for _, text := range values {
			words = append(words, param.Name+"="+text)
		}
	}
	return words
}

// storeFiles stores an input's files for the run, which must have its ID for that.
func (s *Service) storeFiles(ctx context.Context, request *runs.Request, input Input) error {
	for _, blob := range input.blobs {
		request.ID = cmp.Or(request.ID, runs.NewID(request.Agent))
		if _, err := s.Node.Store.PutBlob(ctx, store.Blob{Data: blob, Run: request.ID}); err != nil {
			return fmt.Errorf("storing a file: %w", err)
		}
	}
	return nil
}
