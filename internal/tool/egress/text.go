package egress

import (
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// Text gives the body as UTF-8. The charset is that of its byte order mark, its Content-Type
// or, in HTML that is not UTF-8, its meta tag. What cannot be decoded becomes U+FFFD.
func (r *Response) Text() string {
	body, contentType := r.Body, r.Header.Get("Content-Type")
	media, _, _ := mime.ParseMediaType(contentType) // a bad one declares nothing
	if encoding, _, certain := charset.DetermineEncoding(body, contentType); certain || media == "text/html" && !utf8.Valid(body) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return strings.TrimPrefix(strings.ToValidUTF8(string(body), "\uFFFD"), "\uFEFF")
}
