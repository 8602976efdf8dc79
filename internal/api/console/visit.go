package console

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/service"
)

// visit is one request to the console.
type visit struct {
	*console
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	caller *service.Caller // nil until the visitor has been admitted
}

// frame is what the layout gets. The page's own templates get Page.
type frame struct {
	Caller  *service.Caller
	Section string // the first part of the path, such as "runs"
	Notice  string
	Page    any
}

// notices tell what a form has done. An address names one as "done", and so can put no text of its own on a page.
var notices = map[string]string{
	"approved": "Approved.",
	"edited":   "Approved, with your edits.",
	"denied":   "Denied.",
	"declined": "Declined.",
	"answered": "Your answer was sent.",
	"steered":  "Your message was sent.",
	"stopped":  "The run was told to stop.",
	"retried":  "The run was retried.",
}

// show writes the page of templates/NAME.html.
func (v *visit) show(name string, page any) error { return v.showWith(http.StatusOK, name, page) }

func (v *visit) showWith(status int, name string, page any) error {
	section, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, Root), "/")
	return v.write(status, name, "layout", frame{v.caller, section, notices[v.r.URL.Query().Get("done")], page})
}

// write executes any template that a page's file can see. It writes nothing unless that succeeds.
func (v *visit) write(status int, name, template string, data any) error {
	var html bytes.Buffer
	if err := pages()[name].ExecuteTemplate(&html, template, data); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // The visitor may have left.
	return nil
}

func (v *visit) showError(cause error) {
	status, text := v.explain(cause)
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		v.w.Header().Set("Retry-After", "1")
	}
	page := struct{ Title, Text string }{http.StatusText(status), text}
	if v.showWith(status, "error", page) != nil {
		http.Error(v.w, text, status)
	}
}

// redirect ends a form's request, so that reloading the next page sends nothing again.
func (v *visit) redirect(address string) error {
	v.w.Header().Set("Location", address)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// parseForm fills the request's PostForm, and its MultipartForm if it has files.
func (v *visit) parseForm() error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	if err := v.ReadBody(v.w, v.r); err != nil {
		return err
	}
	// The body is in memory and within the API's limit, so net/http needs neither a limit of its own nor a file.
	const unlimited = math.MaxInt32
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, unlimited)
	err := v.r.ParseForm()
	if err == nil {
		err = v.r.ParseMultipartForm(unlimited)
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return refusal{http.StatusBadRequest, "The form could not be read: " + err.Error()}
	}
	for _, texts := range v.r.PostForm {
		if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
			return refusal{http.StatusBadRequest, "The form is not valid UTF-8."}
		}
	}
	return nil
}

// typed gives a posted text with the line endings that were typed, since a browser sends each as CR LF.
func (v *visit) typed(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}
