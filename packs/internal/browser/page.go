package browser

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/internal/files"
)

const (
	maxPictureSide = 16384
	// maxLooks bounds the tries at a page that keeps navigating away.
	maxLooks = 10
)

// schemePattern is used in place of net/url, which refuses URLs that browsers take, such as one with a bare %.
var schemePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)

type openArgs struct {
	URL string `json:"url" jsonschema:"An http or https URL."`
}

type opened struct {
	URL   string `json:"url"`
	Title string `json:"title"`
}

func (t tools) open(ctx context.Context, args openArgs) (result opened, err error) {
	address := strings.TrimSpace(args.URL)
	switch scheme := strings.ToLower(schemePattern.FindString(address)); scheme {
	case "http:", "https:":
	case "":
		return result, errors.New("the URL must start with http:// or https://")
	default:
		return result, &effect.Failure{Kind: "policy", Message: fmt.Sprintf("only http and https URLs are allowed, not %.40s", scheme)}
	}
	err = t.use(ctx, "loading the page", func(ctx context.Context, s *session) error {
		navigation, err := cdp.Call(ctx, s.tab, page.Navigate, page.NavigateParams{URL: address})
		switch {
		case err != nil:
			return err
		case navigation.IsDownload:
			return errors.New("the URL is a download, and the browser saves none")
		case navigation.ErrorText != "":
			return s.loadError(address, navigation.ErrorText)
		}
		if result, err = look[opened](ctx, s, `({url: location.href, title: document.title})`); err != nil {
			return err
		}
		if _, failure := s.progress.last(); failure != "" && isErrorPage(result.URL) { // its script led elsewhere
			return s.loadError(address, failure)
		}
		return nil
	})
	return result, err
}

func isErrorPage(url string) bool { return strings.HasPrefix(url, "chrome-error:") }

// loadError prefers the proxy's reason, since Chromium knows only that the proxy hung up.
func (s *session) loadError(asked, chromiumError string) error {
	url, _ := s.progress.last()
	if err := s.proxy.failure(url); err != nil {
		if toolenv.IsUnable(err) && !toolenv.IsUnable(s.proxy.failure(asked)) {
			err = toolenv.Failure(err) // the site that was asked did answer, and led here
		}
		return fmt.Errorf("the page did not load: %w", err)
	}
	if chromiumError == "net::ERR_UNSAFE_REDIRECT" {
		return &effect.Failure{Kind: "policy", Message: "the page did not load: it redirects to a URL that is not http or https"}
	}
	return fmt.Errorf("the page did not load: %s", chromiumError)
}

// look evaluates an expression that changes nothing once the page has loaded, and again if the page is replaced meanwhile.
func look[T any](ctx context.Context, s *session, expression string) (value T, err error) {
	for range maxLooks {
		if err = s.progress.wait(ctx); err != nil {
			break
		}
		value, err = chromedp.Evaluate[T](expression)(ctx, s.tab)
		if _, replaced := errors.AsType[*cdproto.Error](err); !replaced && !s.progress.busy() {
			break
		}
	}
	return value, err
}

// settle waits for any page that an action has begun to load.
func (s *session) settle(ctx context.Context) error {
	// A form is submitted in a later task than its click. This fails if the page is already replaced.
	_, _ = chromedp.Evaluate[chromedp.Void](`new Promise(done => { const c = new MessageChannel; c.port1.onmessage = () => done(); c.port2.postMessage(0) })`,
		chromedp.EvalAwaitPromise)(ctx, s.tab)
	return cmp.Or(s.progress.wait(ctx), ctx.Err())
}

//go:embed text.js
var textScript string

type reading struct {
	Title string `json:"title"`
	URL   string `json:"url"`
	Text  string `json:"text"`
}

func (t tools) read(ctx context.Context, _ struct{}) (result reading, err error) {
	err = t.use(ctx, "reading the page", func(ctx context.Context, s *session) (err error) {
		result, err = look[reading](ctx, s, `({title: document.title, url: location.href, text: (`+textScript+`)()})`)
		if isErrorPage(result.URL) {
			result.URL, _ = s.progress.last()
		}
		return err
	})
	return result, err
}

type evalArgs struct {
	Script string `json:"script" jsonschema:"The JavaScript. It has no return or await outside a function."`
}

type evaluated struct {
	Result json.RawMessage `json:"result"`
}

func (t tools) eval(ctx context.Context, args evalArgs) (result evaluated, err error) {
	err = t.use(ctx, "the script", func(ctx context.Context, s *session) error {
		// The block lets a later script declare the same names.
		reply, err := cdp.Call(ctx, s.tab, runtime.Evaluate, runtime.EvaluateParams{Expression: "{" + args.Script + "\n}", AwaitPromise: new(true)})
		if err == nil && reply.ExceptionDetails == nil && reply.Result.ObjectID != "" {
			result.Result, err = s.jsonOf(ctx, reply.Result.ObjectID)
		}
		switch {
		case err != nil:
			return fmt.Errorf("the script ran, but its value could not be had: %w", err)
		case reply.ExceptionDetails != nil:
			return fmt.Errorf("the script threw %s", thrown(reply.ExceptionDetails))
		case reply.Result.UnserializableValue != "":
			result.Result, _ = json.Marshal(string(reply.Result.UnserializableValue)) // a string always encodes
		case len(reply.Result.Value) > 0:
			result.Result = json.RawMessage(reply.Result.Value)
		}
		return s.settle(ctx)
	})
	return result, err
}

const stringify = `function () {
  "use strict";
  return JSON.stringify(this, (_, v) => typeof v === "bigint" ? v + "n" : typeof v === "number" && !isFinite(v) ? String(v) : v) ?? "null";
}`

// jsonOf has the page write an object, since the protocol's own copy of a date, a URL or a rectangle is empty.
func (s *session) jsonOf(ctx context.Context, object runtime.RemoteObjectID) (json.RawMessage, error) {
	defer s.answer(send(s.tab, runtime.ReleaseObject, runtime.ReleaseObjectParams{ObjectID: object}))
	reply, err := cdp.Call(ctx, s.tab, runtime.CallFunctionOn, runtime.CallFunctionOnParams{FunctionDeclaration: stringify, ObjectID: object, ReturnByValue: new(true)})
	if err != nil {
		return nil, err
	}
	if reply.ExceptionDetails != nil {
		return nil, errors.New(thrown(reply.ExceptionDetails))
	}
	var text string
	if err := json.Unmarshal(reply.Result.Value, &text); err != nil || !json.Valid([]byte(text)) {
		return nil, errors.New("the page's JSON.stringify gave no JSON")
	}
	return json.RawMessage(text), nil
}

func thrown(details *runtime.ExceptionDetails) string {
	if details.Exception == nil {
		return details.Text
	}
	text, _, _ := strings.Cut(cmp.Or(details.Exception.Description, string(details.Exception.Value), details.Text), "\n    at ")
	return text
}

type screenshotArgs struct {
	Path     *string `json:"path" jsonschema:"The file's path, from the root folder. Without one, a new name is made up."`
	FullPage *bool   `json:"full_page" jsonschema:"Whether to take the whole page, and not only what fits the window." default:"false"`
}

type saved struct {
	Path  string       `json:"path"`
	Bytes int          `json:"bytes"`
	File  *effect.File `json:"file,omitempty"` // nil if the picture is over the limits of a file
}

func (t tools) screenshot(ctx context.Context, args screenshotArgs) (saved, error) {
	var picture page.CaptureScreenshotResult
	err := t.use(ctx, "the screenshot", func(ctx context.Context, s *session) error {
		err := s.progress.wait(ctx)
		if err != nil {
			return err
		}
		params := page.CaptureScreenshotParams{CaptureBeyondViewport: args.FullPage}
		if *args.FullPage {
			layout, err := cdp.Call(ctx, s.tab, page.GetLayoutMetrics, cdp.Empty{})
			if err != nil {
				return err
			}
			size := layout.CSSContentSize
			params.Clip = &page.Viewport{Width: min(size.Width, maxPictureSide), Height: min(size.Height, maxPictureSide), Scale: 1}
		}
		picture, err = cdp.Call(ctx, s.tab, page.CaptureScreenshot, params)
		return err
	})
	if err != nil {
		return saved{}, err
	}
	path := fmt.Sprintf("screenshot-%.4x.png", sha256.Sum256([]byte(toolenv.From(ctx).Key)))
	if args.Path != nil && *args.Path != "" {
		path = *args.Path
	}
	result := saved{Path: path, Bytes: len(picture.Data)}
	if err := files.Write(ctx, path, picture.Data); err != nil {
		return result, err
	}
	file, err := toolenv.KeepFile(ctx, filepath.Base(path), picture.Data)
	if toolenv.IsTransient(err) {
		return result, err
	}
	if err == nil {
		result.File = &file
	}
	return result, nil
}
