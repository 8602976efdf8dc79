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

const refundDesk = `agent Desk {
    model { provider: mock, name: "desk.yaml", pricing { input_per_mtok: 3.00, output_per_mtok: 15.00 } }
    policy { max_spend: $0.50 }

    @unsafe
    tool refund(order: int, amount: money) -> str {
        return "refunded {amount} for order {order}"
    }

    on message(text: str) -> str {
        return budget(spend: $0.20) { delegate text }
    }
}
`

const refundScript = `- tool_calls:
    - { name: refund, args: { order: 17, amount: "$4.50" } }
- text: "Order 17 is refunded."
`

// tab is a page of Temporal's UI in Chromium, which can reach loopback only.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func openUI(t *testing.T, p *project) tab {
	t.Helper()
	chromium := need(t, "chromium", "install Chromium")
	dev := p.start("dev", "--ui", freeAddress(t))
	dev.says("Temporal server")
	address := regexp.MustCompile(`Temporal UI: +(\S+)`).FindStringSubmatch(dev.stdout.String())[1]

	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx,
		chromedp.ExecPath(chromium), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-dev-shm-usage", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithErrorf(t.Logf))
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	return tab{t, ctx, address + "/namespaces/default/workflows"}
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
	framesText = frames + `.map(body => body?.innerText).join("\n")`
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
		const found = [...document.querySelectorAll("a, button, [role=menuitem], [role=option]")]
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

const asker = `agent Asker {
    model { provider: mock, name: "echo" }
    on message(text: str) -> str {
        approve(gen text)
        return "approved"
    }
}
`

func TestUIShowsAModelsTextAsText(t *testing.T) {
	t.Parallel()
	lines := []string{"```", "", "# Heading", "**bold** [link](/a) ![picture](/b) <b>tag</b>", ": term", "| a |", "|---|", "~~~", "$$x$$"}
	p := newProject(t, files{"asker.orch": asker})
	b := openUI(t, p)
	p.announced(p.start("run", "asker.orch", "--id", "asking", "-t", strings.Join(lines, "\n")+"\r\u202eend"), 1)

	p.runs(1)
	b.do(chromedp.Navigate(b.base))
	b.click("asking")
	b.click("User Metadata")
	b.shows(framesText, strings.Join(lines, "\n")+`\r\u202eend`, `"approve": true`)
	if markup := b.read(frames + `.flatMap(body => [...body.querySelectorAll("a, img, b, h1, table, dl")]).map(e => e.outerHTML).join("")`); markup != "" {
		t.Errorf("the text became markup: %s", markup)
	}
}

func TestUIStartsARunAndAnswersItsApproval(t *testing.T) {
	t.Parallel()
	b := openUI(t, newProject(t, files{"desk.orch": refundDesk, "desk.yaml": refundScript}))

	b.do(chromedp.Navigate(b.base))
	b.click("Start Workflow")
	b.fill("#workflowId", "refund-17")
	b.fill("#taskQueue", "orchard")
	b.fill("#workflowType", "Desk")
	b.fill(".cm-content", `"Please refund order 17"`)
	b.click("Start Workflow")

	b.shows(fmt.Sprintf(`fetch("/api/v1/namespaces/default/workflows?query=%s").then(r => r.text())`, url.QueryEscape(`OrchardWaiting="approval"`)), "refund-17")
	b.do(chromedp.Navigate(b.base + "?query=" + url.QueryEscape(`OrchardWaiting="approval"`)))
	b.shows(pageText, "refund-17")
	b.click("refund-17")
	b.shows(pageText+` + "\n" + `+framesText, "delegate Please refund order 17 · desk.orch:11")
	b.click("User Metadata")
	details := b.shows(framesText, "desk.orch:11", "a cap of $0.50", "Waiting for approval", "refund", `"approve": true`)

	b.click("More Actions")
	b.click("Send a Signal")
	b.do(chromedp.Click(chromedp.CSS("dialog[open] [data-testid=signal-select-button]"), chromedp.NodeVisible))
	b.click("approval")
	b.fill("dialog[open] .cm-content", regexp.MustCompile(`\{"id".*\}`).FindString(details))
	// On losing focus the editor takes in its text and lays it out anew, which moves the button.
	b.read(`document.activeElement.blur(), ""`)
	b.shows(pageText, `"approve": true,`+"\n")
	b.click("Submit")
	b.shows(pageText+".toLowerCase()", "completed")
	b.click("Timeline")
	b.shows(pageText, "Order 17 is refunded.")
}
