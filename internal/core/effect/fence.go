package effect

import (
	"regexp"
	"strings"
)

var fenceLike = regexp.MustCompile(`(?i)<{3,}(\s*(?:end[-_ ]?)?external\s*)>{3,}`)

// Fence marks text from outside, and defuses whatever in it could pass for a marker.
func Fence(text string) string {
	if strings.Contains(text, "<<<") {
		text = fenceLike.ReplaceAllString(text, "[$1]")
	}
	return FenceOpen + "\n" + text + "\n" + FenceClose
}
