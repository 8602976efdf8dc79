//go:build unix

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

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

const shop = `agent Shop {
    model { provider: mock, name: "echo" }
    use files

    @unsafe
    tool refund(amount: money) -> str { return "refunded {amount}" }

    skill attempt(amount: money) -> str {
        try { return refund(amount) } catch e { return e.message }
    }

    skill refunds() -> str {
        let both = parallel { small: attempt($5), large: attempt($900) }
        let order = ask as int "Which order?"
        let payment = receive "payment"
        return "{both.small}; {both.large}; order {order}; {payment}"
    }

    skill file_long() -> int {
        let text = (0..900).map((i) => "0123456789").join("")
        return (1..=4).map((n) => append_file("{n}.txt", "{text} end of {n}"), concurrency: 4).length
    }

    on message(text: str) -> str {
        approve(delegate text)
        return "approved"
    }
}
`

// The parts share one server and one browser, so they run in turn.
func TestTheUIShowsWhatIsTrue(t *testing.T) {
	t.Parallel()
	research, err := os.ReadFile("../examples/research.orch")
	must(t, err)
	p := newProject(t, files{"shop.orch": shop, "research.orch": string(research)})
	b := openUI(t, p)
	for _, part := range []struct {
		name string
		try  func(tab, *project)
	}{
		{"answers", uiFollowsEachAnswer},
		{"caps", uiNamesTheCapThatStopped},
		{"text", uiShowsTextAsText},
		{"long requests", uiShowsLongRequestsWhole},
	} {
		t.Run(part.name, func(t *testing.T) { part.try(tab{t, b.ctx, b.base}, p.neighbour(t, nil)) })
	}
}

// Every signal here is the one that the details say to send.
func uiFollowsEachAnswer(b tab, _ *project) {
	b.startRun("refunds", "Shop.refunds", "")
	b.shows(timeline, `waits: approval: refund {"amount":5}`)
	details := b.details("Waiting for approval", `{"amount":5}`, `{"amount":900}`, "To steer a delegation", "To stop the run")

	b.follow(details, "deny", "why", "too small")
	details = b.details("denied (too small)")
	b.click("Timeline")
	rows := b.shows(timeline, `waits: approval: refund {"amount":900}`, `denied (too small) · refund {"amount":5}`, "skill attempt ok")
	b.lacks(rows, `waits: approval: refund {"amount":5}`, "approved")

	b.follow(details, "edit and approve", "NAME", "amount", "VALUE", `"$40"`)
	details = b.details("Waiting for an answer", "Which order?", `"type":"integer"`, "approved with edits")
	b.follow(details, "answer", "VALUE", `"soon"`)
	details = b.details("Could not use 1 signal", "soon", "Waiting for an answer")
	b.follow(details, "answer", "VALUE", "17")
	details = b.details("Waiting for the event payment", "answered by your name (17)")
	b.lacks(details, "until")
	b.follow(details, "give it", "VALUE", `"paid"`)

	b.shows(pageText, "COMPLETED")
	b.click("Timeline")
	b.shows(pageText, "refunded $40; order 17; paid")
	rows = b.shows(timeline, "approved with edits", "tool refund ok with edits", "event payment ok", "skill refunds ok")
	b.lacks(rows, "waits: ")
}

func uiNamesTheCapThatStopped(b tab, p *project) {
	for _, run := range []struct{ id, pages, limit string }{{"as-text", "40", `"0.01"`}, {"as-number", "41", "0.01"}} {
		b.startRun(run.id, "Research.survey", `{"pages": `+run.pages+`, "cap": `+run.limit+`}`)
		details := b.details("Stopped by the cap max_spend of $0.01, set at research.orch:24", run.pages+" tool calls")
		b.lacks(details, "$2.00")
	}
	status := p.orch("status", "as-text").wantCode(0).stdout
	if !strings.Contains(status, "$0.01") || !strings.Contains(status, "research.orch:24") {
		b.t.Errorf("status does not name the cap:\n%s", status)
	}
}

func uiShowsTextAsText(b tab, p *project) {
	const label = "rm *tmp* --all $5 and $6 \"it's\" 1/2... `a` <b> {runId}"
	lines := []string{label, "```", " ", "# Heading", "    **bold** [link](/a)  ![picture](/b)", ": term", "| a |", "|---|", "~~~", "$$x$$"}
	p.orch("start", "Shop", "--id", "marked-up", "-t", strings.Join(lines, "\n")+"\r\u202eend").wantCode(0)

	b.openRun("marked-up")
	b.shows(timeline, "delegate "+label, "waits: approval: [mock:echo] You said: "+label)
	b.lacks(b.read(markup), "<")
	b.details(strings.Join(lines, "\n") + `\r\u202eend`)
	b.lacks(b.read(markup), "<")
}

func uiShowsLongRequestsWhole(b tab, p *project) {
	p.orch("start", "Shop", "--skill", "file_long", "--id", "long", "--wait").wantReply("4")
	// After a reset each write may have run before, so each is a request with a warning.
	b.shows(`fetch("/api/v1/namespaces/default/workflows/long/reset", {method: "POST",
		headers: {"X-CSRF-Token": document.cookie.match(/_csrf=([^;]*)/)[1]},
		body: JSON.stringify({workflowTaskFinishEventId: 4, requestId: "again", reason: "again"})}).then(r => r.text())`, "runId")
	eventually(b.t, "four requests", func() bool { return len(p.openRequests("long")) == 4 })

	b.openRun("long")
	text := strings.Repeat("0123456789", 900)
	details := b.details(text+" end of 1", text+" end of 2", text+" end of 3", text+" end of 4")
	if warned := regexp.MustCompile(`Waiting for approval.*\nWarning: .*may have run before.*\nappend_file`); len(warned.FindAllString(details, -1)) != 4 {
		b.t.Errorf("each request should begin with its warning:\n%s", details)
	}
	b.shows(`"\n" + `+outOfSight, "\n0 hidden")

	b.click("Queries")
	b.do(chromedp.SetValue(chromedp.CSS("#query-select"), "status"))
	b.click("Run Query")
	b.shows(pageText, `"approvals"`)

	documented, err := os.ReadFile("../docs/fleet.md")
	must(b.t, err)
	filter := regexp.MustCompile(`OrchardWaiting="approval"[^` + "`]*").FindString(string(documented))
	filter += ` AND WorkflowId="long"`
	b.finds(filter, 1)
	b.do(chromedp.Reload()) // so that no request of the Queries tab is still under way
	b.shows(`document.querySelector("h1")?.innerText`, "long")
	b.click("More Actions")
	b.click("Terminate")
	b.do(chromedp.Click(chromedp.CSS("dialog[open] [data-testid=confirm-modal-button]"), chromedp.NodeVisible))
	b.finds(filter, 0)
}
