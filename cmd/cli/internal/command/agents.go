package command

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// agentFolder is what compiling a folder of programs gave.
type agentFolder struct {
	programs    []*program // those that have an agent and no error
	diagnostics []string
	broken      bool
	folders     []string // those in which a change may matter
}

// scanAgents compiles every .orch file in and below dir, passing over hidden names.
func (a *app) scanAgents(dir string) (agentFolder, error) {
	var found agentFolder
	if _, err := existingFolder(dir); err != nil {
		return found, err
	}
	fileOf := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, filepath.FromSlash(name))
		passedOver := name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		switch {
		case err != nil && name == ".":
			return err
		case err != nil:
			found.diagnostics = append(found.diagnostics, fmt.Sprintf("warning: passing over %s: %v", path, err))
		case entry.IsDir() && passedOver:
			return fs.SkipDir
		case entry.IsDir() && name != "." && isCustomBuild(path):
			found.diagnostics = append(found.diagnostics, "passing over "+path+", whose main.go makes it a build of its own")
			return fs.SkipDir
		case entry.IsDir():
			found.folders = append(found.folders, path)
		case !passedOver && filepath.Ext(name) == ".orch":
			found.add(a.compile(path), fileOf)
		}
		return nil
	})
	if err != nil {
		return found, fmt.Errorf("reading %s: %w", dir, err)
	}
	if len(found.programs) == 0 && !found.broken {
		found.diagnostics = append(found.diagnostics, "warning: there is no agent in "+dir)
	}
	return found, nil
}

// isCustomBuild reports whether a folder's programs are meant for another binary, with packs that this one lacks.
func isCustomBuild(dir string) bool {
	source, err := readAtMost(filepath.Join(dir, "main.go"), 1<<20)
	return err == nil && strings.Contains(string(source), "cli.Main(")
}

func (f *agentFolder) add(c compilation, fileOf map[string]string) {
	f.diagnostics = append(f.diagnostics, c.messages()...)
	p := c.program
	switch {
	case p == nil:
		f.broken = true
	case len(p.Agents) == 0:
	case fileOf[p.agent()] != "":
		f.broken = true
		f.diagnostics = append(f.diagnostics, fmt.Sprintf("error: %s and %s both have the agent %s", fileOf[p.agent()], c.path, p.agent()))
	default:
		fileOf[p.agent()] = c.path
		f.programs = append(f.programs, p)
		for _, file := range p.Files {
			f.folders = append(f.folders, filepath.Dir(filepath.Join(filepath.Dir(c.path), filepath.FromSlash(file))))
		}
	}
}

// existingFolder gives the absolute path of a folder that the user named.
func existingFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", usagef("cannot use the folder %s: %w", dir, pathCause(err))
	}
	if !info.IsDir() {
		return "", usagef("%s is not a folder", dir)
	}
	return filepath.Abs(dir)
}
