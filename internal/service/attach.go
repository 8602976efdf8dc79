package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/document"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// MaxUploads is how many files a caller may give one run.
const MaxUploads = 100

// Upload is an image or a PDF for a skill.
type Upload struct {
	Parameter string // may be left out if only one takes files
	Name      string
	Data      []byte
}

// CallWithFiles is CallWithWords with files for the skill's parameters. Each is a path, or name=path if several parameters take files.
func (s *Service) CallWithFiles(ctx context.Context, p *Program, tenant contract.Tenant, skill string, words, files []string) (Input, error) {
	attached := attachments{tenant: tenant, home: s.Home}
	input, err := p.call(skill, func(f *ir.Func) (json.RawMessage, error) {
		for _, word := range files {
			param, path, err := p.fileParameter(f, word)
			if err != nil {
				return nil, err
			}
			data, err := readDocument(path)
			if err == nil {
				err = attached.add(ctx, Upload{param, filepath.Base(path), data})
			}
			if err != nil {
				return nil, fmt.Errorf("cannot use the file %s: %w", path, PathCause(err))
			}
		}
		args, err := p.parseWords(f, words)
		if err != nil {
			return nil, err
		}
		return attached.join(f, args)
	})
	input.blobs = attached.blobs
	return input, err
}

// callWithUploads is Program.Call with files for the skill's parameters.
func (s *Service) callWithUploads(ctx context.Context, p *Program, tenant contract.Tenant, skill string, args json.RawMessage, uploads []Upload) (Input, error) {
	if len(uploads) > MaxUploads {
		return Input{}, refuse(Invalid, "a run may be given at most %d files", MaxUploads)
	}
	attached := attachments{tenant: tenant, home: s.Home}
	input, err := p.call(skill, func(f *ir.Func) (json.RawMessage, error) {
		takers := p.fileParameters(f)
		for _, upload := range uploads {
			if upload.Parameter == "" && len(takers) == 1 {
				upload.Parameter = takers[0]
			}
			if !slices.Contains(takers, upload.Parameter) {
				return nil, fmt.Errorf("the file %q must name a parameter of the type file or list<file>", upload.Name)
			}
			if err := attached.add(ctx, upload); err != nil {
				return nil, fmt.Errorf("cannot use the file %q: %w", upload.Name, err)
			}
		}
		return attached.join(f, orEmptyObject(args))
	})
	input.blobs = attached.blobs
	return input, err
}

// fileParameters names those of a skill that take a file or a list of them.
func (p *Program) fileParameters(f *ir.Func) (names []string) {
	for _, candidate := range f.Params {
		if t := candidate.Type; p.IsFile(t) || t.Kind == ir.TypeList && p.IsFile(*t.Elem) {
			names = append(names, candidate.Name)
		}
	}
	return names
}

func (p *Program) fileParameter(f *ir.Func, word string) (param, path string, err error) {
	names := p.fileParameters(f)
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

func readDocument(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // Merely opening a pipe may never end.
		return nil, errors.New("it is a folder, pipe or device, not a regular file")
	}
	return ReadAtMost(path, document.MaxBytes+1)
}

// attachments are the files of one input.
type attachments struct {
	tenant     contract.Tenant
	home       string
	references map[string][]string // as JSON, by parameter
	blobs      [][]byte
}

func (a *attachments) add(ctx context.Context, upload Upload) error {
	file, blob, err := document.New(ctx, upload.Name, upload.Data, a.home)
	if err != nil {
		return err
	}
	file, blob = document.Own(a.tenant, file, blob)
	if a.references == nil {
		a.references = map[string][]string{}
	}
	a.references[upload.Parameter] = append(a.references[upload.Parameter], file.Value().String())
	a.blobs = append(a.blobs, blob)
	return nil
}

// join adds the files to an object of the skill's other arguments.
func (a *attachments) join(f *ir.Func, args json.RawMessage) (json.RawMessage, error) {
	if len(a.blobs) == 0 {
		return args, nil
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal(args, &given); err != nil {
		return nil, errors.New("the arguments must be a JSON object")
	}
	for _, param := range f.Params {
		references, isList := a.references[param.Name], param.Type.Kind == ir.TypeList
		switch {
		case len(references) == 0:
		case given[param.Name] != nil, len(references) > 1 && !isList:
			return nil, fmt.Errorf("argument %q: it is given twice", param.Name)
		case isList:
			given[param.Name] = json.RawMessage("[" + strings.Join(references, ",") + "]")
		default:
			given[param.Name] = json.RawMessage(references[0])
		}
	}
	return json.Marshal(given)
}

// storeFiles stores an input's files for the run, which must have its ID for that.
func (s *Service) storeFiles(ctx context.Context, request *runs.Request, input Input) error {
	if len(input.blobs) == 0 {
		return nil
	}
	request.EnsureID()
	if err := s.Node.Store.AddMember(ctx, store.Member{Run: request.ID, Session: request.Options.Session}); err != nil {
		return fmt.Errorf("storing a file: %w", err)
	}
	for _, blob := range input.blobs {
		if _, err := s.Node.Store.PutBlob(ctx, store.Blob{Data: blob, Run: request.ID}); err != nil {
			return fmt.Errorf("storing a file: %w", err)
		}
	}
	return nil
}
