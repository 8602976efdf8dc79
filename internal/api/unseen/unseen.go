// Package unseen shows the characters by which a text could hide or reorder what a person reads.
package unseen

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

const (
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
)

// Replace replaces each character that a reader cannot see, or that reorders the others.
// It leaves tabs and line endings, and the single joiners and selectors that emoji and some scripts need.
func Replace(text string, with func(rune) string) string {
	var out strings.Builder
	var before rune // the last character, if it was left as it is
	for i, r := range text {
		if isHidden(r) && !shapes(before, r) && !strings.HasPrefix(text[i:], "\r\n") {
			out.WriteString(with(r))
			before = 0
			continue
		}
		out.WriteRune(r)
		before = r
	}
	return out.String()
}

// Escape writes each such character as JSON would.
func Escape(text string) string {
	return Replace(text, func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func isHidden(r rune) bool {
	if r < unicode.MaxASCII {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// shapes reports whether r only changes how the character before it is drawn.
func shapes(before, r rune) bool {
	if before == emojiStyle {
		return r == joiner
	}
	return before > unicode.MaxASCII && !isHidden(before) && (r == nonJoiner || r == joiner || r == textStyle || r == emojiStyle)
}
