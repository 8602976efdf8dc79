//go:build unix

package e2e

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"mvdan.cc/sh/v3/shell"
)

const conformanceDir = "../testdata/conformance"

func TestConformance(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(conformanceDir + "/*/*.txtar")
	if len(paths) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	shared := newProject(t, nil)
	for _, path := range paths {
		name := strings.TrimSuffix(strings.TrimPrefix(path, conformanceDir+"/"), ".txtar")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := readCase(t, path)
			if c.args[0] == "run" {
				c.args = append(c.args, "--session", name)
			}
			c.verify(shared.neighbour(t, c.files).orch(c.args...))
		})
	}
}

type conformanceCase struct {
	args          []string
	exit          int
	files         files
	stdout, error *string
}

func readCase(t *testing.T, path string) conformanceCase {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	must(t, err)
	c := conformanceCase{files: files{}}
	for line := range strings.Lines(string(archive.Comment)) {
		switch key, text, _ := strings.Cut(strings.TrimSpace(line), ": "); key {
		case "args":
			c.args, err = shell.Fields(text, func(string) string { return "" })
		case "exit":
			c.exit, err = strconv.Atoi(text)
		}
		must(t, err)
	}
	for _, file := range archive.Files {
		switch text := string(file.Data); file.Name {
		case "stdout":
			c.stdout = &text
		case "error":
			c.error = &text
		default:
			c.files[file.Name] = text
		}
	}
	return c
}

var lineAndWord = regexp.MustCompile(`^(\d+): ?(.*)$`)

func (c conformanceCase) verify(got result) {
	got.t.Helper()
	got.wantCode(c.exit)
	if c.stdout != nil {
		got.wantStdout(*c.stdout)
	}
	if c.error == nil {
		return
	}
	for line := range strings.Lines(*c.error) {
		line = strings.TrimSpace(line)
		want := regexp.QuoteMeta(line)
		if parts := lineAndWord.FindStringSubmatch(line); parts != nil && c.args[0] == "check" {
			want = `\.orch:` + parts[1] + `:\d+: .*` + regexp.QuoteMeta(parts[2])
		}
		if !regexp.MustCompile(want).MatchString(got.stderr) {
			got.t.Errorf("want %q in the stderr of %s", line, got)
		}
	}
}
