package files

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/orchard/orchard/internal/text"
)

// fileText follows a byte order mark. Without one, each byte that is not UTF-8 is read as
// Windows-1252, so that one stray byte does not garble the rest of a file.
func fileText(data []byte) (string, error) {
	if utf8.Valid(data) { // which no mark of UTF-16 or UTF-32 is
		return text.Decode(data, ""), nil
	}
	// UTF-32 is not a charset of the web. It comes first, since one of its marks begins with one of UTF-16's.
	if decoded, err := utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM).NewDecoder().Bytes(data); err == nil {
		return string(decoded), nil
	}
	if _, _, marked := charset.DetermineEncoding(data, ""); marked {
		return text.Decode(data, ""), nil
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New(`it is binary, not text; if it is UTF-16, give encoding: "utf-16le"`)
	}
	var mended strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		mended.WriteRune(r)
		data = data[size:]
	}
	return mended.String(), nil
}
