//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// tab is a page of Temporal's UI, or of the console, in Chromium, which can reach loopback only.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string // of the UI's list of runs, or of the console
}

func chromiumOptions(chromium string) []chromedp.ExecAllocatorOption {
	return []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-dev-shm-usage", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
}

func openUI(t *testing.T, p *project) tab {
	t.Helper()
	chromium := need(t, "chromium", "install Chromium")
	dev := p.start("dev", "--ui", freeAddress(t))
	dev.says("Temporal server")
	address := regexp.MustCompile(`Temporal UI: +(\S+)`).FindStringSubmatch(dev.stdout.String())[1]

	ctx, cancel := context.WithTimeout(context.Background(), 10*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, chromiumOptions(chromium)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithErrorf(t.Logf))
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	b := tab{t, ctx, address + "/namespaces/default/workflows"}
	b.do(chromedp.Navigate(b.base))
	b.shows(pageText, "Start Workflow")
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on a page that reads:\n%s", err, b.read(pageText))
	}
}

const (
	pageText = `document.body.innerText`
	// The UI shows Markdown in frames.
	frames     = `[...document.querySelectorAll("iframe")].map(f => f.contentDocument?.body)`
	framesText = frames + `.map(body => body?.innerText).join("\n").replaceAll("\u00a0", " ")`
	// timeline has a line for each row of the Timeline, which begins with "waits: " if it is drawn as not yet ended.
	timeline = `[...document.querySelectorAll("button.event")].map(row =>
		(row.querySelector(".tl-line--dashed") ? "waits: " : "") +
		(row.querySelector("iframe")?.contentDocument?.body?.innerText ?? row.innerText).trim() + "\n").join("").replaceAll("\u00a0", " ")`
	// markup is whatever the frames have apart from paragraphs, code and bold words.
	markup = frames + `.flatMap(body => [...body.querySelectorAll("main :not(p, code, strong), code *")]).map(e => e.outerHTML).join("")`
	// outOfSight counts the pieces of text that reach past their frame's edge.
	outOfSight = `String(` + frames + `.flatMap(body => [...body.querySelectorAll("code")].filter(e => {
		const box = e.getBoundingClientRect(), view = e.ownerDocument.defaultView
		return box.right > view.innerWidth || box.bottom > view.innerHeight
	})).length) + " hidden"`
)

// read gives nothing while the page is being replaced.
func (b tab) read(expression string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
	return text
}

// shows waits until an expression's text has all of parts, and gives that text.
func (b tab) shows(expression string, parts ...string) (text string) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for _, part := range parts {
		for ; !strings.Contains(text, part); text = b.read(expression) {
			if time.Now().After(deadline) {
				b.t.Fatalf("want %q on a page that reads:\n%s", part, text)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	return text
}

// click presses the first visible link or button that has this label.
func (b tab) click(label string) {
	b.t.Helper()
	b.shows(fmt.Sprintf(`(() => {
		const found = [...document.querySelectorAll("a, button, summary, [role=menuitem], [role=option]")]
			.find(e => e.checkVisibility({visibilityProperty: true}) && !e.disabled && e.innerText.trim() === %q)
		found?.focus()
		found?.click()
		return found ? "clicked" : document.body.innerText
	})()`, label), "clicked")
}

func (b tab) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text, chromedp.NodeVisible))
}

// lacks checks text that shows has given.
func (b tab) lacks(text string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			b.t.Errorf("want no %q on a page that reads:\n%s", part, text)
		}
	}
}

// visit follows a link below the list of runs, which is much quicker than loading the UI again.
func (b tab) visit(path string) {
	b.t.Helper()
	b.shows(fmt.Sprintf(`(() => {
		const link = document.body.appendChild(Object.assign(document.createElement("a"), {href: %q}))
		link.click()
		link.remove()
		return "followed"
	})()`, b.base+path), "followed")
}

// startRun fills in the form, and opens the run that it starts.
func (b tab) startRun(id, workflowType, data string) {
	b.t.Helper()
	b.visit("/start-workflow")
	b.fill("#workflowId", id)
	b.fill("#taskQueue", "orchard")
	b.fill("#workflowType", workflowType)
	if data != "" {
		b.enter(".cm-content", data)
	}
	b.click("Start Workflow")
	b.shows(api("/"+id), "workflowExecutionInfo")
	b.openRun(id)
}

func (b tab) openRun(id string) {
	b.t.Helper()
	b.visit("/" + id)
	b.shows(`document.querySelector("h1")?.innerText`, id)
}

// enter pastes over an editor's text. The editor takes it in when it loses the focus.
func (b tab) enter(selector, text string) {
	b.t.Helper()
	b.shows(fmt.Sprintf(`(async () => {
		const editor = document.querySelector(%q), clipboardData = new DataTransfer()
		clipboardData.setData("text/plain", %q)
		editor.focus()
		editor.dispatchEvent(new KeyboardEvent("keydown", {key: "a", ctrlKey: true, bubbles: true}))
		editor.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}))
		editor.blur()
		await new Promise(done => requestAnimationFrame(() => setTimeout(done)))
		return "pasted"
	})()`, selector, text), "pasted")
}

// details opens User Metadata, asks for it again until it has all of parts, and gives its text.
func (b tab) details(parts ...string) string {
	b.t.Helper()
	b.click("User Metadata")
	return b.shows(`new Promise(done => {
		[...document.querySelectorAll("button")].find(e => /refresh/i.test(e.ariaLabel ?? "") && !e.disabled)?.click()
		setTimeout(() => done(`+framesText+`), 300)
	})`, parts...)
}

// follow sends the signal that the details give for a purpose, with the placeholders replaced by pairs.
func (b tab) follow(details, purpose string, pairs ...string) {
	b.t.Helper()
	found := regexp.MustCompile(`To ` + purpose + `, signal (\w+) with (.*)`).FindStringSubmatch(details)
	if found == nil {
		b.t.Fatalf("the details do not say how to %s:\n%s", purpose, details)
	}
	// Without a fresh page the UI at times leaves a later signal unsent for long.
	b.do(chromedp.Reload())
	b.click("User Metadata") // The Timeline has buttons with the names of signals.
	b.shows(pageText, "Current Details")
	b.click("More Actions")
	b.click("Send a Signal")
	b.do(chromedp.Click(chromedp.CSS("dialog[open] [data-testid=signal-select-button]"), chromedp.NodeVisible))
	b.click(found[1])
	b.enter("dialog[open] .cm-content", strings.NewReplacer(pairs...).Replace(found[2]))
	b.click("Submit")
	b.shows(`document.querySelector("dialog[open]") ? document.body.innerText : "dialog closed"`, "dialog closed")
}

// api is an expression that reads from the UI's server, below the list of runs.
func api(path string) string {
	return fmt.Sprintf(`fetch("/api/v1/namespaces/default/workflows%s").then(r => r.text())`, path)
}

// finds waits until a filter finds just this many runs, since the server's list lags.
func (b tab) finds(filter string, runs int) {
	b.t.Helper()
	counted := `.then(text => "found " + (JSON.parse(text).executions?.length ?? 0) + " runs")`
	b.shows(api("?query="+url.QueryEscape(filter))+counted, fmt.Sprintf("found %d runs", runs))
}
