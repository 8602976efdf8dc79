package readable

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/egress"
)

func fetch(ctx context.Context, handler http.HandlerFunc) (Page, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	return Fetch(ctx, egress.Guard{Rules: effect.Egress{Local: true}}, server.URL)
}

func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func TestText(t *testing.T) {
	prose := strings.TrimSpace(strings.Repeat("Pears ripen off the tree, slowly, in a cool room. ", 20))
	for name, c := range map[string]struct{ contentType, body, title, text string }{
		"article":    {"text/html", `<title> Pears &amp; co </title><nav><a href=/>Home</a></nav><article><p>` + prose + `</p></article><footer>Legal</footer>`, "Pears & co", prose},
		"no article": {"text/html", `<footer>Only <b>th</b>is</footer><script>run()</script><p hidden>no</p><i style="display: none">no</i>`, "", "Only this"},
		"blocks":     {"text/html", `<svg><title>icon</title></svg><div>one</div>two &lt;b&gt;`, "", "one\n\ntwo <b>"},
		"empty":      {"text/html", ``, "", ""},
		"xhtml":      {"application/xhtml+xml", `<html><head><script src="a"/></head><body><p>hi</p></body></html>`, "", "hi"},
		"header":     {"text/html; charset=windows-1251", "<meta charset=utf-8><p>\xe4\xe0", "", "да"},
		"mark":       {"text/html; charset=iso-8859-1", "\xff\xfe<\x00p\x00>\x00\x34\x04", "", "д"},
		"meta":       {"text/html", "<meta charset=shift_jis><title>\x93\xfa</title><p>\x96\x7b", "日", "本"},
		"late meta":  {"text/html", "<!--" + prose + prose + `--><meta http-equiv=Content-Type content="text/html; charset=KOI8-R"><p>` + "\xc4\xc1", "", "да"},
		"seven bits": {"text/html", "<meta charset=iso-2022-jp><p>\x1b$BF|\x1b(B", "", "日"},
		"undeclared": {"text/plain", "caf\xe9", "", "café"},
		"sniffed":    {"", "\uFEFF<html><p>é", "", "é"},
		"plain":      {"text/plain", " <b>a</b>\r\n\n b", "", " <b>a</b>\r\n\n b"},
		"json":       {"application/ld+json", `{ "a": "<é>" }`, "", `{ "a": "<é>" }`},
	} {
		page, err := fetch(t.Context(), serve(c.contentType, c.body))
		if err != nil || page.Title != c.title || OneLine(page.Text) != OneLine(c.text) || name == "plain" && page.Text != c.text {
			t.Errorf("%s: got %q, %v", name, page, err)
		}
	}
}

func TestErrors(t *testing.T) {
	megabyte := []byte(strings.Repeat("a", 1<<20))
	flood := func(w io.Writer) {
		for range 64 {
			if _, err := w.Write(megabyte); err != nil {
				return
			}
		}
	}
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"answered 404 Not Found", http.NotFound},
		{"sent application/zip, which is not a page", serve("application/zip", "PK")},
		{"sent image/png", serve("application/octet-stream", "\x89PNG\r\n\x1a\n")},
		{"binary data as text/plain", serve("text/plain", "a\x00b")},
		{"redirected more than 10 times", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) }},
		{"larger than 16 MiB", func(w http.ResponseWriter, _ *http.Request) { flood(w) }},
		{"larger than 16 MiB", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			flood(gzip.NewWriter(w))
		}},
	} {
		if _, err := fetch(t.Context(), c.handler); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAStalledPageEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := fetch(ctx, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	if err == nil || !strings.Contains(err.Error(), "deadline exceeded") {
		t.Errorf("got %v", err)
	}
}

func numbered(format string, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func TestHostileMarkupIsStillRead(t *testing.T) {
	for name, markup := range map[string]string{
		"too deep for a tree": strings.Repeat("<div>", 100_000),
		"deep and wide":       strings.Repeat(strings.Repeat("<div>a, ", 500)+strings.Repeat("</div>", 500), 50),
		"deep enough to try":  strings.Repeat(strings.Repeat("<div>a, ", 100)+strings.Repeat("</div>", 100), 50),
		"too many tags":       strings.Repeat("<p>a", 2*maxTags),
		"reopened formatting": "<p>" + numbered("<b id=%d>", 400) + strings.Repeat("<p>a", 20_000),
		"reopened link":       `<p><a class="` + strings.Repeat("a", 8000) + `">` + strings.Repeat("<p>a", 20_000),
		"merged attributes":   numbered("<body a%d>", 50_000),
		"many attributes":     "<p" + numbered(" a%d", 100_000) + ">",
		"many breaks":         strings.Repeat("a<br><br>", 20_000),
	} {
		t.Run(name, func(t *testing.T) {
			title, text := extract(t.Context(), "<title>T</title>"+markup+"the end<script>run()</script>", &url.URL{})
			if title != "T" || !strings.HasSuffix(text, "the end") {
				t.Errorf("got %q, and a text that ends in %q", title, text[max(len(text)-40, 0):])
			}
		})
	}
}

func FuzzExtract(f *testing.F) {
	f.Add("<title>a</title><svg><style><b>x</svg><table><a href=x>é<td><xmp><i></xmp><noscript><p>y")
	f.Fuzz(func(t *testing.T, page string) {
		title, text := extract(t.Context(), strings.ToValidUTF8(page, ""), &url.URL{})
		if !utf8.ValidString(title + text) {
			t.Errorf("got %q, %q", title, text)
		}
	})
}
