package workspace

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Ignore reports whether a path, with slashes, is left out. It is not asked about what such a folder holds.
type Ignore func(path string, isDir bool) bool

// Ignoring reads patterns as .gitignore does, but for "!".
func Ignoring(patterns []string) Ignore {
	return func(name string, isDir bool) bool {
		for _, written := range patterns {
			pattern, onlyFolders := strings.CutSuffix(written, "/")
			subject := name
			if !strings.Contains(pattern, "/") {
				subject = path.Base(name)
			}
			if (isDir || !onlyFolders) && doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "/"), subject) {
				return true
			}
		}
		return false
	}
}
