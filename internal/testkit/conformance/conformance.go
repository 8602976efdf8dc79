// Package conformance loads the language's conformance cases for tests.
package conformance

import (
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"mvdan.cc/sh/v3/shell"
)

// Case is one run of orch with what it must give.
type Case struct {
	Name   string
	Args   []string
	Exit   int
	Files  []txtar.File
	Stdout string
	Errors []string // for check, "LINE: word" for each error; for run, text that stderr holds
}

// Cases reads every case for a command, check or run.
func Cases(t testing.TB, command string) []Case {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(here), "..", "..", "..", "testdata", "conformance")
	paths, err := filepath.Glob(filepath.Join(root, "*", "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no conformance cases in %s: %v", root, err)
	}
	var cases []Case
	for _, path := range paths {
		c, err := load(path)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if c.Args[0] == command {
			cases = append(cases, c)
		}
	}
	return cases
}

func load(path string) (c Case, err error) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		return c, err
	}
	c.Name = filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".txtar")
	for _, line := range strings.Split(string(archive.Comment), "\n") {
		if args, ok := strings.CutPrefix(line, "args: "); ok {
			c.Args, err = shell.Fields(args, nil)
		} else if code, ok := strings.CutPrefix(line, "exit: "); ok {
			c.Exit, err = strconv.Atoi(code)
		}
		if err != nil {
			return c, err
		}
	}
	for _, file := range archive.Files {
		switch file.Name {
		case "stdout":
			c.Stdout = string(file.Data)
		case "error":
			c.Errors = strings.FieldsFunc(string(file.Data), func(r rune) bool { return r == '\n' })
		default:
			c.Files = append(c.Files, file)
		}
	}
	return c, nil
}

// Dir writes the case's files to a new folder.
func (c Case) Dir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := txtar.Write(&txtar.Archive{Files: c.Files}, dir); err != nil {
		t.Fatal(err)
	}
	return dir
}
