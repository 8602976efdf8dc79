package egress

import (
	"mime"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/orchard/orchard/internal/text"
)

// Text gives the body as UTF-8. The charset is that of its byte order mark, its Content-Type
// or, in HTML that is not UTF-8, its meta tag. What cannot be decoded becomes U+FFFD.
func (r *Response) Text() string {
	contentType := r.Header.Get("Content-Type")
	media, _, _ := mime.ParseMediaType(contentType) // a bad one declares nothing
	_, declared, certain := charset.DetermineEncoding(r.Body, contentType)
	if certain || media == "text/html" && !utf8.Valid(r.Body) {
		return text.Decode(r.Body, declared)
	}
	return text.Decode(r.Body, "")
}
