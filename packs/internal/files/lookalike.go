package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/unicode/norm"
)

// withLookalike adds to the error for a missing path the name of one that a reader could not tell from it.
func (p *place) withLookalike(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	found := "."
	for name := range strings.SplitSeq(p.name, string(filepath.Separator)) {
		folder := &place{p.fence, p.root, found}
		actual, ok := folder.childLike(name)
		if !ok {
			return err
		}
		found = filepath.Join(found, actual)
	}
	if found == p.name {
		return err
	}
	found = filepath.ToSlash(found)
	return fmt.Errorf(`%w, but there is "%s", which differs only in characters that look alike; in JSON it is "%s"`, cause(err), found, escaped(found))
}

// childLike prefers the name itself, and never gives one that a listing would hide.
func (p *place) childLike(name string) (string, bool) {
	if _, err := p.root.Lstat(filepath.Join(p.name, name)); err == nil {
		return name, true
	}
	children, _ := p.readDir() // a folder that cannot be listed suggests nothing
	wanted := appearance(name)
	for _, child := range children {
		if appearance(child.Name()) != wanted {
			continue
		}
		if _, visible := p.typeOfChild(child); visible {
			return child.Name(), true
		}
	}
	return "", false
}

// appearance is the same for names that differ in their kinds of space, dash or quote, in invisible characters, or in how accents are composed.
func appearance(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
			return -1
		case unicode.Is(unicode.Dash, r):
			return '-'
		case unicode.Is(unicode.Quotation_Mark, r), r == 'ʼ':
			return '\''
		}
		return r
	}, norm.NFKC.String(name))
}

// escaped spells a name in ASCII, since a model may be unable to copy the characters themselves.
func escaped(name string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(name)) {
		if unit < ' ' || unit > '~' || unit == '"' || unit == '\\' {
			out = fmt.Appendf(out, `\u%04x`, unit)
		} else {
			out = append(out, byte(unit))
		}
	}
	return string(out)
}
