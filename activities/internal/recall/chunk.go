package recall

import (
	"strings"
	"unicode/utf8"
)

// maxPassage, in bytes, is a few paragraphs, and fits the window of small embedding models.
const maxPassage = 1200

// boundaries are the places to end a passage, best first.
var boundaries = [][]string{
	{"\n\n"},
	{". ", ".\n", "? ", "?\n", "! ", "!\n", "。", "？", "！", "। ", "؟ "},
	{"\n"},
	{" ", "\t", "、", "，"},
}

// chunk cuts text into passages, and drops nothing but white space between them.
func chunk(text string) (passages []string) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	for text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD")); text != ""; {
		end := passageEnd(text)
		passages = append(passages, strings.TrimSpace(text[:end]))
		text = strings.TrimSpace(text[end:])
	}
	return passages
}

func passageEnd(text string) int {
	const shortest = maxPassage / 4
	if len(text) <= maxPassage {
		return len(text)
	}
	end := maxPassage
	for !utf8.RuneStart(text[end]) {
		end--
	}
	window := text[:end]
	if heading := strings.LastIndex(window, "\n#"); heading >= shortest {
		return heading
	}
	for _, marks := range boundaries {
		best := 0
		for _, mark := range marks {
			if at := strings.LastIndex(window, mark); at >= shortest {
				best = max(best, at+len(mark))
			}
		}
		if best > 0 {
			return best
		}
	}
	return end
}
