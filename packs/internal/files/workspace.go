package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

// WorkspaceSkills gives the tools that only a workspace has. They take paths as the agent's `use files` does.
func WorkspaceSkills() []skill.Skill {
	return registry.Mark(ir.FilesHost, ir.Traits{},
		skill.Func("read_lines", "Read a range of a text file's lines, 64 KiB at most. It also reads the stdout_file or stderr_file of a command whose output was cut.", inWorkspace(readLines)),
		skill.Func("search_files", "Find the lines that match a pattern in a folder's text files. It skips .git, links and ignored paths.", inWorkspace(searchFiles)),
		skill.Func("edit_file", "Replace a piece of a text file. The piece must occur exactly once.", inWorkspace(editFile), skill.Writes),
		skill.Func("move_file", "Move or rename a file, link or folder, making the folders that it needs. It replaces nothing.", inWorkspace(moveFile), skill.Writes),
		skill.Func("delete_file", "Delete a file, link or folder.", inWorkspace(deleteFile), skill.Writes),
	)
}

func inWorkspace[Args, Result any](tool func(context.Context, Args) (Result, error)) func(context.Context, Args) (Result, error) {
	return func(ctx context.Context, args Args) (none Result, err error) {
		env := toolenv.From(ctx)
		if env.Workspace == nil {
			return none, errors.New("this tool needs a workspace, which only the main agent's `use workspace` gives")
		}
		if env.Settings, err = env.SettingsOf("files"); err != nil {
			return none, err
		}
		return tool(toolenv.With(ctx, env), args)
	}
}

// locateInWorkspace is locate for a run's own copy. No name is protected
// there, since it holds none of the worker's secrets and no program is loaded from it.
func locateInWorkspace(dir, root, path string, use access) (*place, error) {
	if use == reading && strings.HasPrefix(filepath.ToSlash(filepath.Clean(path)), toolenv.OutputFolder+"/") {
		root = "."
	}
	top, err := realPath(dir)
	if err != nil {
		return nil, err
	}
	folder, err := realPath(filepath.Join(top, root))
	if err != nil {
		return nil, err
	}
	fromTop := relative(folder, top)
	if !filepath.IsLocal(fromTop) || filepath.IsAbs(root) {
		return nil, fmt.Errorf("the root folder %q is outside the workspace", root)
	}
	if filepath.IsAbs(path) {
		path = relative(path, filepath.Join(dir, root), folder)
	}
	f := fence{folder: folder, workspace: top}
	name, err := f.admit(path, use)
	if err != nil {
		return nil, err
	}
	whole, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer whole.Close()
	if use == writing {
		err = whole.MkdirAll(fromTop, 0o777)
	}
	var opened *os.Root
	if err == nil {
		opened, err = whole.OpenRoot(fromTop + string(filepath.Separator) + ".") // the dot keeps a pipe from being opened
	}
	if err != nil {
		return nil, fmt.Errorf("the root folder %q: %w", root, cause(err))
	}
	return &place{f, opened, name}, nil
}

// admitInWorkspace follows every link of a path but one that is itself to be moved or deleted.
func (f fence) admitInWorkspace(path string, use access) (string, error) {
	if !filepath.IsLocal(path) {
		return "", errOutside
	}
	last := ""
	if use == moving || use == deleting {
		if path == "." {
			return "", errors.New("it is the root folder")
		}
		path, last = filepath.Split(path)
	}
	target, err := realPath(filepath.Join(f.folder, path))
	if err != nil {
		return "", err
	}
	name := relative(filepath.Join(target, last), f.folder)
	if !filepath.IsLocal(name) {
		return "", errOutside
	}
	return name, nil
}

type moveArgs struct {
	Source      string `json:"source" jsonschema:"Its path, from the root folder."`
	Destination string `json:"destination" jsonschema:"Its whole new path, where nothing is yet."`
}

type moved struct {
	Source      string `json:"moved"`
	Destination string `json:"to"`
}

func moveFile(ctx context.Context, args moveArgs) (moved, error) {
	return moved(args), at(ctx, args.Source, moving, func(p *place) error {
		if _, err := p.root.Lstat(p.name); err != nil {
			return err
		}
		if err := p.moveTo(args.Destination); err != nil {
			return fmt.Errorf("the destination %.200q: %w", args.Destination, cause(err))
		}
		return nil
	})
}

func (p *place) moveTo(path string) error {
	if path == "" || os.IsPathSeparator(path[len(path)-1]) {
		return errors.New("it must end in the new name")
	}
	if filepath.IsAbs(path) {
		path = relative(path, p.folder)
	}
	name, err := p.admit(path, moving)
	if err != nil {
		return err
	}
	if _, err := p.root.Lstat(name); err == nil {
		return errors.New("it exists; delete it first, or choose another name")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.HasPrefix(name, p.name+string(filepath.Separator)) {
		return errors.New("it lies inside what is moved")
	}
	if err := p.root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return p.root.Rename(p.name, name)
}

type deleteArgs struct {
	Path      string `json:"path" jsonschema:"The path, from the root folder."`
	Recursive bool   `json:"recursive" jsonschema:"Whether a folder is deleted with all that it holds." default:"false"`
}

type deleted struct {
	Path string `json:"deleted"`
}

func deleteFile(ctx context.Context, args deleteArgs) (deleted, error) {
	return deleted{args.Path}, at(ctx, args.Path, deleting, func(p *place) error {
		if _, err := p.root.Lstat(p.name); err != nil {
			return err
		}
		if args.Recursive {
			return p.root.RemoveAll(p.name)
		}
		err := p.root.Remove(p.name)
		if errors.Is(err, fs.ErrExist) { // which "directory not empty" is
			return errors.New("it is a folder that is not empty; set recursive to delete all that it holds")
		}
		return err
	})
}
