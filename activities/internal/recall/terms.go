package recall

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// unspaced are the scripts in which a space does not mark the end of each word.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// terms gives the words of a text. In an unspaced script, each character and each pair of them stands for one.
func terms(text string) (all []string) {
	text = strings.ToLower(norm.NFKC.String(text))
	word, previous := -1, -1 // where the open word and the last unspaced character start
	endWord := func(at int) {
		if word >= 0 {
			all, word = append(all, singular(text[word:at])), -1
		}
	}
	for at, c := range text {
		switch {
		case c > unicode.MaxLatin1 && (c == 'ー' || unicode.In(c, unspaced...)):
			endWord(at)
			end := at + len(string(c))
			all = append(all, text[at:end])
			if previous >= 0 {
				all = append(all, text[previous:end])
			}
			previous = at
			continue
		case !unicode.IsLetter(c) && !unicode.IsNumber(c) && !unicode.IsMark(c):
			endWord(at)
		case word < 0:
			word = at
		}
		previous = -1
	}
	endWord(len(text))
	return all
}

// singular lets most English plurals match their singulars.
func singular(word string) string {
	switch {
	case len(word) > 4 && strings.HasSuffix(word, "ies"):
		return word[:len(word)-3] + "y"
	case len(word) > 3 && !strings.HasSuffix(word, "ss"):
		return strings.TrimSuffix(word, "s")
	}
	return word
}
