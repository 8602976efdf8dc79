// Package files is the pack that reads and writes files beneath one folder.
package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/pdf"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

const (
	maxBytes   = 16 << 20
	maxEntries = 100_000
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxBytes>>20)

// Options are those of `use files`.
type Options struct {
	Root string `json:"root" jsonschema:"The folder that the tools are confined to, from the program's file." default:"."`
}

// Pack gives the files pack.
func Pack() skill.Pack {
	return skill.Pack{Name: "files", Options: skill.SchemaOf[Options](), Skills: registry.Mark(ir.FilesHost, ir.Traits{},
		skill.Func("read_file", "Read a text file, or the text of a PDF.", readFile),
		skill.Func("write_file", "Create a text file or replace all that it holds, making its folders if need be.", writeFile, skill.Writes),
		skill.Func("append_file", "Add text to the end of a file, creating it if need be.", appendFile, skill.Unsafe),
		skill.Func("list_dir", "List what a folder holds, by name.", listDir),
		skill.Func("file_info", "Give the type of a file or folder, its size in bytes, and when it last changed in Unix seconds.", fileInfo),
		skill.Func("load_file", "Load an image or a PDF, to look at it.", loadFile),
	)}
}

// at runs an action on a path that the pack's rules allow it, and names the path in any error.
func at(ctx context.Context, path string, use access, action func(*place) error) error {
	options, err := skill.Options[Options](ctx)
	if err != nil {
		return err
	}
	p, err := locate(ctx, options.Root, path, use)
	if err == nil {
		err = cause(action(p))
		if use != writing {
			err = p.withLookalike(err)
		}
		err = errors.Join(err, p.root.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot %s %.200q: %w", use, path, cause(err))
	}
	return nil
}

// cause drops the system call and the worker's own path from an error.
func cause(err error) error {
	var pathErr *fs.PathError
	for errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

type pathArgs struct {
	Path string `json:"path" jsonschema:"The path, from the root folder."`
}

type contents struct {
	Path    string `json:"path" jsonschema:"The file's path, from the root folder."`
	Content string `json:"content" jsonschema:"The text to write."`
}

func readFile(ctx context.Context, args readArgs) (fileRead, error) {
	var result fileRead
	err := at(ctx, args.Path, reading, func(p *place) error {
		data, err := p.read(ctx)
		if err != nil {
			return err
		}
		if pdf.Is(data) {
			result.Path = args.Path
			result.Content, err = pdf.Text(ctx, data, toolenv.From(ctx).Home)
			return err
		}
		result, err = args.decode(ctx, data)
		return err
	})
	return result, err
}

// readWhole waits for room for the file.
func readWhole(ctx context.Context, file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxBytes {
		return nil, errTooLarge
	}
	if err := toolenv.From(ctx).Room.Take(ctx, info.Size()); err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead)) // so that it need not grow
	if _, err := data.ReadFrom(io.LimitReader(file, maxBytes+1)); err != nil {
		return nil, err
	}
	if data.Len() > maxBytes { // the file grew meanwhile
		return nil, errTooLarge
	}
	return data.Bytes(), nil
}

type written struct {
	Path  string `json:"written"`
	Bytes int    `json:"bytes"`
}

func writeFile(ctx context.Context, args contents) (written, error) {
	return written{args.Path, len(args.Content)}, put(ctx, args, replacing)
}

// Write is write_file for another pack's tool: it obeys the agent's `use files`, or else that pack's defaults.
func Write(ctx context.Context, path string, data []byte) (err error) {
	env := toolenv.From(ctx)
	if env.Settings, err = env.SettingsOf("files"); err != nil {
		return err
	}
	return put(toolenv.With(ctx, env), contents{path, string(data)}, replacing)
}

type appended struct {
	Path string `json:"appended"`
}

func appendFile(ctx context.Context, args contents) (appended, error) {
	return appended{args.Path}, put(ctx, args, appending)
}

type writeMode int

const (
	replacing writeMode = iota
	appending
)

func put(ctx context.Context, args contents, mode writeMode) error {
	return at(ctx, args.Path, writing, func(p *place) error {
		if len(args.Content) > maxBytes {
			return errTooLarge
		}
		if err := p.checkMarkers(ctx, args.Content, mode == replacing); err != nil {
			return err
		}
		if err := p.root.MkdirAll(filepath.Dir(p.name), 0o777); err != nil {
			return err
		}
		if mode == appending {
			return p.append([]byte(args.Content))
		}
		return p.replace([]byte(args.Content))
	})
}

type listArgs struct {
	Path *string `json:"path" jsonschema:"The folder's path, from the root folder." default:"."`
}

type listing struct {
	Entries []entry `json:"entries"`
}

type entry struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func listDir(ctx context.Context, args listArgs) (listing, error) {
	entries := []entry{}
	err := at(ctx, *args.Path, reading, func(p *place) error {
		found, err := p.readDir()
		for _, item := range found {
			if kind, visible := p.typeOfChild(item); visible {
				entries = append(entries, entry{item.Name(), kind})
			}
		}
		return err
	})
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	return listing{entries}, err
}

type details struct {
	Type     string `json:"type"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func fileInfo(ctx context.Context, args pathArgs) (details, error) {
	var result details
	err := at(ctx, args.Path, reading, func(p *place) error {
		info, err := p.root.Stat(p.name)
		if err == nil {
			result = details{typeName(info.Mode()), info.Size(), info.ModTime().Unix()}
		}
		return err
	})
	return result, err
}

func typeName(mode fs.FileMode) string {
	switch {
	case mode.IsDir():
		return "dir"
	case mode.IsRegular():
		return "file"
	}
	return "other"
}
