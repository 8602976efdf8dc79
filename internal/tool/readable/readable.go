// Package readable turns a web page into the text that a person would read there.
package readable

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/pdf"
	"github.com/orchard/orchard/internal/text"
	"github.com/orchard/orchard/internal/tool/egress"
)

// Timeout is the time in which a page must arrive.
const Timeout = 30 * time.Second

// Page is what was read at a URL.
type Page struct {
	URL   string `json:"url"` // after redirects, without a user or password
	Title string `json:"title"`
	Text  string `json:"text"`
}

// Fetch reads the page at a URL: the main text of HTML, the text of a PDF, and other text as it is.
// Like the guard's, its errors name the host and never the URL.
func Fetch(ctx context.Context, guard egress.Guard, url string) (Page, error) {
	header := http.Header{"Accept": {"text/html, application/xhtml+xml, text/*;q=0.9, */*;q=0.8"}}
	response, err := guard.Do(ctx, egress.Request{URL: url, Header: header, Timeout: Timeout})
	if err != nil {
		return Page{}, err
	}
	if err := CheckStatus(response); err != nil {
		return Page{}, err
	}
	address := *response.URL
	address.User = nil
	page := Page{URL: address.String()}
	if pdf.Is(response.Body) {
		return readPDF(ctx, page, response)
	}
	media := mediaType(response)
	if !isText(media) {
		return Page{}, fmt.Errorf("%s sent %.100s, which is not a page or text", address.Host, media)
	}
	isHTML := media == "text/html" || media == "application/xhtml+xml"
	page.Text = text.Decode(response.Body, charsetOf(response, isHTML))
	if isHTML {
		page.Title, page.Text = extract(ctx, page.Text, &address)
	} else if strings.Contains(page.Text, "\x00") {
		return Page{}, fmt.Errorf("%s sent binary data as %.100s", address.Host, media)
	}
	return page, ctx.Err()
}

// CheckStatus makes an error of a status of 400 or more.
func CheckStatus(r *egress.Response) error {
	if r.Status < http.StatusBadRequest {
		return nil
	}
	return fmt.Errorf("%s answered %s", r.URL.Host, strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status))))
}

// mediaType gives the declared type, or goes by the content where the server did not know.
func mediaType(r *egress.Response) string {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a bad one declares nothing
	if media == "" || media == "application/octet-stream" {
		media, _, _ = strings.Cut(http.DetectContentType(text.TrimBOM(r.Body)), ";")
	}
	return media
}

func isText(media string) bool {
	family, format, _ := strings.Cut(media, "/")
	format = strings.TrimPrefix(format[strings.LastIndexByte(format, '+')+1:], "x-")
	formats := []string{"json", "jsonl", "ndjson", "xml", "yaml", "toml", "javascript", "sql", "sh"}
	return family == "text" || family == "application" && slices.Contains(formats, format)
}
