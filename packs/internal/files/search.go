package files

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	maxMatches   = 1000
	maxMatchText = 300
)

type searchArgs struct {
	Pattern    string `json:"pattern" jsonschema:"A regular expression (RE2) for one line."`
	Path       string `json:"path" jsonschema:"The folder or file to search, from the root folder." default:"."`
	Glob       string `json:"glob,omitempty" jsonschema:"Only files of such a name, as *.{c,h}, or of such a path from the root folder, as src/**/*.go."`
	Literal    bool   `json:"literal" jsonschema:"Whether the pattern is plain text." default:"false"`
	IgnoreCase bool   `json:"ignore_case" default:"false"`
	Limit      int    `json:"limit" jsonschema:"The most lines to give, up to 1000." default:"100"`
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

type findings struct {
	Matches []match `json:"matches"`
	More    bool    `json:"more"`
	// Unread counts the files and folders that are too large, or may not be read.
	Unread int `json:"unread,omitempty"`
}

type search struct {
	searchArgs
	findings
	pattern *regexp.Regexp
}

func searchFiles(ctx context.Context, args searchArgs) (findings, error) {
	s, err := newSearch(args)
	if err != nil {
		return findings{}, &effect.Failure{Kind: "argument", Message: err.Error()}
	}
	err = at(ctx, args.Path, reading, func(p *place) error { return s.walk(ctx, p) })
	return s.findings, err
}

func newSearch(args searchArgs) (*search, error) {
	if args.Limit < 1 || args.Limit > maxMatches {
		return nil, fmt.Errorf("limit must be from 1 to %d", maxMatches)
	}
	if !doublestar.ValidatePattern(args.Glob) {
		return nil, fmt.Errorf("the glob %.200q is not well formed", args.Glob)
	}
	expression := args.Pattern
	if args.Literal {
		expression = regexp.QuoteMeta(expression)
	}
	if args.IgnoreCase {
		expression = "(?i)" + expression
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("%w; set literal to search for plain text", err)
	}
	return &search{args, findings{Matches: []match{}}, pattern}, nil
}

// walk searches the path that was named even if it is one that would be skipped.
func (s *search) walk(ctx context.Context, p *place) error {
	start := filepath.ToSlash(p.name)
	rootFromTop := filepath.ToSlash(relative(p.folder, p.workspace))
	ignores := toolenv.From(ctx).Workspace.Ignores
	if info, err := p.root.Stat(p.name); err == nil && ignores(path.Join(rootFromTop, start), info.IsDir()) {
		ignores = func(string, bool) bool { return false }
	}
	return fs.WalkDir(p.root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && name == start:
			return err
		case err != nil:
			s.Unread++
		case name != start && (entry.Name() == ".git" || entry.Name() == toolenv.OutputFolder || ignores(path.Join(rootFromTop, name), entry.IsDir())):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type().IsRegular() && s.wants(name):
			s.scan(ctx, &place{p.fence, p.root, filepath.FromSlash(name)})
		}
		if s.More {
			return fs.SkipAll
		}
		return nil
	})
}

func (s *search) wants(name string) bool {
	if !strings.Contains(s.Glob, "/") {
		name = path.Base(name)
	}
	return s.Glob == "" || doublestar.MatchUnvalidated(strings.TrimPrefix(s.Glob, "./"), name)
}

func (s *search) scan(ctx context.Context, file *place) {
	data, err := file.read(ctx)
	if err != nil {
		s.Unread++
		return
	}
	text, err := fileText(data)
	if err != nil || strings.ContainsRune(text, 0) {
		return // it is binary
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimRight(line, "\r\n")
		if !s.pattern.MatchString(line) {
			continue
		}
		if s.More = len(s.Matches) == s.Limit; s.More {
			return
		}
		s.Matches = append(s.Matches, match{filepath.ToSlash(file.name), number, clip(ctx, line, maxMatchText)})
	}
}
