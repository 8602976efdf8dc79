// Package markdown writes text so that Temporal's UI, which reads labels and details as Markdown, shows it as it is.
//
// Backslashes would not do, since the UI curls quotes and joins dashes even when they are escaped. A code block
// would not wrap. So text goes into code spans.
package markdown

import (
	"strconv"
	"strings"
	"unicode"
)

// hardSpace is one that neither Markdown nor a browser drops.
const hardSpace = "\u00a0"

// Spelled writes out the characters that could hide or reorder what a person reads, and line breaks.
func Spelled(text string) string {
	var spelled strings.Builder
	for _, r := range text {
		if r < ' ' || r > '~' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			spelled.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			spelled.WriteRune(r)
		}
	}
	return spelled.String()
}

// Lines gives a paragraph that shows text with its line breaks and its indentation.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line == "" {
			line = " " // An empty line would end the paragraph.
		}
		lines[i] = Inline(line)
	}
	return strings.Join(lines, "\n")
}

// placeholders are what the UI replaces before it reads the Markdown.
var placeholders = []string{"{namespace}", "{workflowId}", "{runId}"}

// Inline gives a part of a line that shows text, as Spelled writes it.
func Inline(text string) string {
	text = Spelled(text)
	var inline strings.Builder
	start := 0
	for i := range len(text) {
		// These stand between spans, each behind a backslash.
		if text[i] == '`' || text[i] == '{' && startsWithPlaceholder(text[i:]) {
			inline.WriteString(span(text[start:i]) + `\` + text[i:i+1])
			start = i + 1
		}
	}
	return inline.String() + span(text[start:])
}

func startsWithPlaceholder(text string) bool {
	for _, placeholder := range placeholders {
		if strings.HasPrefix(text, placeholder) {
			return true
		}
	}
	return false
}

// span takes text that has no backtick.
func span(text string) string {
	if text == "" {
		return ""
	}
	text = strings.ReplaceAll(text, "  ", " "+hardSpace)
	if rest, found := strings.CutPrefix(text, " "); found {
		text = hardSpace + rest
	}
	if rest, found := strings.CutSuffix(text, " "); found {
		text = rest + hardSpace
	}
	return "`" + text + "`"
}
