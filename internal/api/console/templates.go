package console

import (
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/orchard/orchard/internal/api/unseen"
	"github.com/orchard/orchard/internal/core/policy"
)

// Each file in templates is a page, which defines "title" and "main", and "head" for its own files in static.
// Every page sees what templates/parts defines.
//
//go:embed templates static
var files embed.FS

var functions = template.FuncMap{
	"visible":  visible,
	"money":    money,
	"moment":   moment,
	"span":     span,
	"runURL":   runURL,
	"agentURL": agentURL,
}

// pages are parsed at first use, so that other commands do not pay for it.
var pages = sync.OnceValue(func() map[string]*template.Template {
	parts := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/parts/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // The pattern is well formed.
	parsed := map[string]*template.Template{}
	for _, name := range names {
		page := template.Must(parts.Clone())
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(page.ParseFS(files, name))
	}
	return parsed
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
}

// dotGuard follows the IDs "." and ".." in an address, since a browser takes those for folders even when they are escaped.
// It is a control character, which no ID has.
const dotGuard = "\t"

func isDots(id string) bool { return id == "." || id == ".." }

func runURL(id string) string {
	if isDots(id) {
		id += dotGuard
	}
	return Root + "runs/" + url.PathEscape(id)
}

// runID gives the ID in an address that runURL made.
func (v *visit) runID() string {
	given := v.r.PathValue("id")
	if id := strings.TrimSuffix(given, dotGuard); isDots(id) {
		return id
	}
	return given
}

func agentURL(name string) string { return Root + "agents/" + url.PathEscape(name) }

// visible gives text as HTML, with a mark in place of each character that could hide or reorder what a person reads.
func visible(text string) template.HTML {
	marked := unseen.Replace(template.HTMLEscapeString(strings.ReplaceAll(text, "\x00", nulMark)), func(r rune) string {
		return fmt.Sprintf(`<span class="unseen">U+%04X</span>`, r)
	})
	return template.HTML(marked) //nolint:gosec // The text was escaped above.
}

// nulMark is the sign for NUL, which escaping would turn into the sign for any broken character.
const nulMark = "\u2400"

// money gives an exact amount, such as $0.0125.
func money(amount policy.Money) string { return "$" + amount.String() }

// moment gives a time in UTC, which the page's script turns into the reader's own.
func moment(t time.Time) template.HTML {
	t = t.UTC()
	html := fmt.Sprintf(`<time datetime="%s">%s</time>`, t.Format(time.RFC3339), t.Format("2 Jan 2006, 15:04 UTC"))
	return template.HTML(html) //nolint:gosec // It holds only a formatted time.
}

// span gives a length of time in its two largest units, such as "1 d 23 h".
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return twoUnits(d/day, "d", d%day/time.Hour, "h")
	case d >= time.Hour:
		return twoUnits(d/time.Hour, "h", d%time.Hour/time.Minute, "min")
	case d >= time.Minute:
		return twoUnits(d/time.Minute, "min", d%time.Minute/time.Second, "s")
	case d >= time.Second:
		return fmt.Sprintf("%.1f s", d.Truncate(time.Second/10).Seconds())
	}
	return fmt.Sprintf("%d ms", max(d, 0).Milliseconds())
}

func twoUnits(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d %s", large, largeUnit)
	}
	return fmt.Sprintf("%d %s %d %s", large, largeUnit, small, smallUnit)
}
