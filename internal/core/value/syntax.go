package value

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxJSONDepth is how deep encoding/json lets JSON nest.
const maxJSONDepth = 10_000

// whyNotJSON says what is first wrong with data, or gives "". Programs and models read these
// words and histories hold them, so they come from here, where no release of Go can change them.
func whyNotJSON(data []byte) string { return scanJSON(data).fault }

// scanJSON stops at the first fault.
func scanJSON(data []byte) jsonScanner {
	s := jsonScanner{data: data}
	if !s.value(0) {
		return s
	}
	s.skipAll(jsonSpace)
	if s.at < len(data) {
		s.reject("after top-level value")
	}
	return s
}

// jsonScanner's methods report whether all is well so far.
type jsonScanner struct {
	data  []byte
	at    int
	fault string
}

// current reads a space past the end, which ends a number or breaks a word.
func (s *jsonScanner) current() byte {
	if s.at >= len(s.data) {
		return ' '
	}
	return s.data[s.at]
}

func (s *jsonScanner) accept(anyOf string) bool {
	if s.at >= len(s.data) || strings.IndexByte(anyOf, s.data[s.at]) < 0 {
		return false
	}
	s.at++
	return true
}

func (s *jsonScanner) skipAll(anyOf string) {
	for s.accept(anyOf) {
	}
}

func (s *jsonScanner) reject(where string) bool {
	s.fault = "invalid character " + strconv.QuoteRune(rune(s.current())) + " " + where
	return false
}

func (s *jsonScanner) require(anyOf, where string) bool { return s.accept(anyOf) || s.reject(where) }

func (s *jsonScanner) more() bool {
	if s.at >= len(s.data) {
		s.fault = "unexpected end of JSON input"
	}
	return s.fault == ""
}

const jsonSpace = " \t\r\n"

// next moves to the next token, which must exist.
func (s *jsonScanner) next() bool {
	s.skipAll(jsonSpace)
	return s.more()
}

func (s *jsonScanner) value(depth int) bool {
	if !s.next() {
		return false
	}
	switch c := s.current(); {
	case (c == '{' || c == '[') && depth == maxJSONDepth:
		return s.reject("exceeded max depth")
	case s.accept("{"):
		return s.items("}", "after object key:value pair", func() bool { return s.key() && s.value(depth+1) })
	case s.accept("["):
		return s.items("]", "after array element", func() bool { return s.value(depth + 1) })
	case s.accept(`"`):
		return s.str()
	case c == '-' || (c >= '0' && c <= '9'):
		return s.number()
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if s.current() == word[0] {
			return s.word(word)
		}
	}
	return s.reject("looking for beginning of value")
}

func (s *jsonScanner) items(closer, afterItem string, item func() bool) bool {
	if s.next() && s.accept(closer) {
		return true
	}
	for item() && s.next() {
		if !s.accept(",") {
			return s.require(closer, afterItem)
		}
	}
	return false
}

func (s *jsonScanner) key() bool {
	return s.next() && s.require(`"`, "looking for beginning of object key string") && s.str() && s.next() && s.require(":", "after object key")
}

func (s *jsonScanner) str() bool {
	for s.more() {
		switch {
		case s.accept(`"`):
			return true
		case s.current() < ' ':
			return s.reject("in string literal")
		case !s.accept(`\`):
			s.at++
		case !s.escape():
			return false
		}
	}
	return false
}

func (s *jsonScanner) escape() bool {
	if !s.accept("u") {
		return s.require(`"\/bfnrt`, "in string escape code")
	}
	for range 4 {
		if !s.require("0123456789abcdefABCDEF", `in \u hexadecimal character escape`) {
			return false
		}
	}
	return true
}

func (s *jsonScanner) number() bool {
	s.accept("-")
	if !s.accept("0") && !s.digits("in numeric literal") {
		return false
	}
	if s.accept(".") && !s.digits("after decimal point in numeric literal") {
		return false
	}
	if !s.accept("eE") {
		return true
	}
	s.accept("+-")
	return s.digits("in exponent of numeric literal")
}

func (s *jsonScanner) digits(where string) bool {
	start := s.at
	s.skipAll("0123456789")
	return s.at > start || s.reject(where)
}

func (s *jsonScanner) word(word string) bool {
	for _, letter := range word {
		if !s.accept(string(letter)) {
			return s.reject("in literal " + word + " (expecting '" + string(letter) + "')")
		}
	}
	return true
}

// Located adds to an error of ParseJSON the line and the column at which data stops being JSON.
func Located(err error, data []byte) error {
	s := scanJSON(data)
	if s.fault == "" {
		return err
	}
	before := data[:s.at]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return Errorf("type", "%v, at line %d, column %d", err, line, column)
}
