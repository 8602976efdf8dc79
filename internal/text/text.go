// Package text turns the bytes that come in from files, pipes and servers into text.
package text

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// Decode gives data as valid UTF-8. It follows and drops a byte order mark of UTF-8 or UTF-16, and
// otherwise reads the declared charset, by its name on the web. No name, or an unknown one, means UTF-8.
// What cannot be decoded becomes U+FFFD.
func Decode(data []byte, declared string) string {
	charset, err := htmlindex.Get(declared)
	if err != nil {
		charset = encoding.Nop
	}
	if (charset == encoding.Nop || charset == unicode.UTF8) && utf8.Valid(data) {
		return string(TrimBOM(data)) // one copy, where a decoder makes several
	}
	// These decoders replace what they cannot read, so they give no error.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), data)
	return strings.ToValidUTF8(string(decoded), "\uFFFD")
}

// TrimBOM drops the byte order mark that may begin UTF-8. It is for input whose other bytes must stay as they are.
func TrimBOM[T string | []byte](input T) T {
	const size = len(byteOrderMark)
	if len(input) >= size && string(input[:size]) == byteOrderMark {
		return input[size:]
	}
	return input
}
