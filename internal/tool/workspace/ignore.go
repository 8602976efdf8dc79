package workspace

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Ignore reports whether a path, with slashes, is left out. It is not asked about what such a folder holds.
type Ignore func(path string, isDir bool) bool

// Ignoring reads patterns as .gitignore does, but for "!" and classes such as [[:digit:]].
func Ignoring(patterns []string) Ignore {
	return func(name string, isDir bool) bool {
		for _, written := range patterns {
			pattern, onlyFolders := strings.CutSuffix(written, "/")
			subject := name
			if !strings.Contains(pattern, "/") {
				subject = path.Base(name)
			}
			if strings.HasSuffix(pattern, "/**") { // It means what the folder holds, and not the folder.
				pattern += "/*"
			}
			if (isDir || !onlyFolders) && doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "/"), subject) {
				return true
			}
		}
		return false
	}
}

// IsDotenv reports whether a file is named as one that holds secrets, and not as a sample of one.
func IsDotenv(name string) bool {
	name = strings.ToLower(path.Base(name))
	return (name == ".env" || strings.HasPrefix(name, ".env.")) && !slices.Contains([]string{".example", ".sample", ".template", ".dist"}, path.Ext(name))
}
