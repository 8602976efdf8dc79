package console

import (
	"strings"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/service"
)

// How much of a workspace's changes a page has. `orch files --diff` has the rest.
const (
	maxChangedFiles = 200
	maxDiffLines    = 1000 // of one file
	maxDiffLine     = 1000 // bytes
)

// changeList is a workspace's changes as a page shows them.
type changeList struct {
	Files     []changedFile
	MoreFiles int
	LeftOut   int
}

type changedFile struct {
	Path, Change   string
	Added, Removed int
	Lines          []diffLine
	MoreLines      int
}

// Key is the ID of the file's element.
func (f changedFile) Key() string { return keyOf(f.Path, f.Change) }

type diffLine struct {
	Kind string // added, removed, same or note
	Text string
}

func listChanges(changes service.Changes) *changeList {
	shown := changes.Patches[:min(len(changes.Patches), maxChangedFiles)]
	list := &changeList{MoreFiles: len(changes.Patches) - len(shown), LeftOut: changes.LeftOut}
	for _, patch := range shown {
		file := changedFile{Path: patch.Path, Change: patch.Change}
		file.read(patch.Diff)
		list.Files = append(list.Files, file)
	}
	return list
}

// read takes a unified diff. Of its headers it keeps those that say more than the file's name.
func (f *changedFile) read(diff string) {
	inHunks := false
	for line := range strings.Lines(diff) {
		inHunks = inHunks || strings.HasPrefix(line, "@@")
		kind := "note"
		switch {
		case !inHunks && !strings.HasPrefix(line, "old mode") && !strings.HasPrefix(line, "new mode") && !strings.HasPrefix(line, "Binary"):
			continue
		case line[0] == '+':
			kind, f.Added = "added", f.Added+1
		case line[0] == '-':
			kind, f.Removed = "removed", f.Removed+1
		case line[0] == ' ':
			kind = "same"
		}
		if len(f.Lines) == maxDiffLines {
			f.MoreLines++
			continue
		}
		f.Lines = append(f.Lines, diffLine{kind, value.Clip(strings.TrimSuffix(line, "\n"), maxDiffLine)})
	}
}
