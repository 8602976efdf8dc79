package readable

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/orchard/orchard/internal/tool/egress"
)

// declarationReach is how far into a page a meta tag is looked for. The standard asks for 1 KiB, which pages ignore.
const declarationReach = 256 << 10

// charsetOf names a body's charset, by its byte order mark, its Content-Type or its meta tag.
func charsetOf(r *egress.Response, isHTML bool) string {
	if _, name, certain := charset.DetermineEncoding(r.Body, r.Header.Get("Content-Type")); certain {
		return name
	}
	var declared string
	if isHTML {
		declared = declaredCharset(r.Body[:min(len(r.Body), declarationReach)])
	}
	// Other charsets hardly ever make valid UTF-8 by chance, except this one, which has seven bits.
	if utf8.Valid(r.Body) && declared != "iso-2022-jp" {
		return "utf-8"
	}
	return cmp.Or(declared, "windows-1252")
}

// declaredCharset gives the standard name of the first known charset in a meta tag.
func declaredCharset(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		tag := tokens.Token()
		if tag.Data != "meta" {
			continue
		}
		label := Attribute(tag.Attr, "charset")
		if label == "" && strings.EqualFold(Attribute(tag.Attr, "http-equiv"), "content-type") {
			_, label, _ = strings.Cut(strings.ToLower(Attribute(tag.Attr, "content")), "charset=")
		}
		switch _, name := charset.Lookup(strings.Trim(label, `"'; `)); name {
		case "", "replacement":
		case "utf-16le", "utf-16be": // untrue, since the tag was just read as ASCII
			return "utf-8"
		default:
			return name
		}
	}
	return ""
}
