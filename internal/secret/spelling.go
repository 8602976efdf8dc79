package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)
	// JavaScript's encodeURIComponent leaves these as they are.
	likeJavaScript = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
)

// spellings gives the ways in which text is echoed from a URL, a header, a command, a page or a JSON body.
func spellings(text string) []string {
	query := url.QueryEscape(text)
	percent := strings.ReplaceAll(query, "+", "%20")
	quoted := strconv.Quote(text)
	all := []string{text, strings.ReplaceAll(text, "'", `'\''`), quoted[1 : len(quoted)-1], html.EscapeString(text), asLatin1(text)}
	if words := strings.Fields(text); len(words) > 1 { // as a page's text has it
		all = append(all, strings.Join(words, " "))
	}
	for _, escaped := range []string{
		query, percent, strings.ReplaceAll(percent, "%2F", "/"), likeJavaScript.Replace(percent),
		url.PathEscape(text), (&url.URL{Path: text}).EscapedPath(),
	} {
		all = append(all, escaped, percentEscape.ReplaceAllStringFunc(escaped, strings.ToLower))
	}
	inJSON := escapeJSON(text, false)
	for _, escaped := range []string{inJSON, escapeJSON(text, true), asASCII(inJSON)} {
		all = append(all, escaped, strings.ReplaceAll(escaped, "/", `\/`))
	}
	all = slices.Concat(all, inBase64(text, base64.StdEncoding), inBase64(text, base64.URLEncoding))
	slices.Sort(all)
	return slices.Compact(all)
}

// inBase64 gives text encoded alone, and the characters that it alone decides
// at each of the three alignments it can have in longer text, such as user:password.
func inBase64(text string, encoding *base64.Encoding) []string {
	forms := []string{encoding.EncodeToString([]byte(text))}
	for before := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, before), text...))
		forms = append(forms, encoded[(before*8+5)/6:(before+len(text))*8/6])
	}
	return forms
}

// asLatin1 is how many servers read a header's bytes.
func asLatin1(text string) string {
	runes := make([]rune, len(text))
	for i, b := range []byte(text) {
		runes[i] = rune(b)
	}
	return string(runes)
}

// asASCII escapes the rest of a JSON string, as Python and PHP do.
func asASCII(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

// escapeJSON gives what stands between the quotes of a JSON string.
func escapeJSON(text string, escapeHTML bool) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string always encodes
	return out.String()[1 : out.Len()-len("\"\n")]
}
