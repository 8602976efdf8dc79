//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const (
	// runMarkup would add an element to any page that took it for HTML.
	runMarkup      = `</pre><u class=planted>x</u>`
	plantedCount   = `document.querySelectorAll("u").length + " planted"`
	stepsText      = `document.getElementById("steps").innerText`
	runStateAndAll = `document.querySelector(".run-head .badge").innerText + "!\n" + document.body.innerText`
)

// openStep clicks the first row that has a text, and gives an expression for that row's element.
func (b tab) openStep(text string) (row string) {
	b.t.Helper()
	row = fmt.Sprintf(`[...document.querySelectorAll(".step")].find(row => row.firstElementChild.innerText.includes(%q))`, text)
	b.shows(`(row => row ? (row.firstElementChild.click(), "opened") : document.body.innerText)(`+row+`)`, "opened")
	return row
}

const workshop = `agent Workshop {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: "test-key" }
    persona { tone: "kind and brief" }
    policy { max_spend: $0.50 }
    use workspace { from: "project" }

    @description("Refund one order.")
    @unsafe
    tool refund(note: str) -> str { "refunded {note}" }

    on message(text: str) -> str {
        if text.contains("halt") { halt "no stock of {text}" }
        if text.contains("cap") { return budget(spend: $0.000001) { gen text } }
        if text.contains("flaky") { return gen text }
        if text.contains("question") { return ask "Which one?" }
        emit "begun {text}"
        write_file("notes.txt", "kept\n{text}\n")
        write_file("<u>.txt", "new\n")
        return budget(spend: $0.25) { delegate text with { tools: [refund] } }
    }
}`

func TestTheConsoleShowsAndDrivesARun(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	release := make(chan struct{})
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		switch last := r.Last(); {
		case strings.Contains(last.Text, "flaky") && !mended.Load():
			return modeltest.Error(http.StatusUnauthorized, "the key has expired "+runMarkup)
		case strings.Contains(last.Text, "settle") && last.Role == "user":
			return modeltest.Reply{Text: "I will refund " + runMarkup, Calls: []modeltest.Call{{Name: "refund", Args: `{"note": "` + runMarkup + `"}`}}}
		case last.Role == "tool":
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return modeltest.Reply{Text: "re " + r.Last().Text}
	})
	p := newProject(t, files{"main.orch": fmt.Sprintf(workshop, model.URL), "project/notes.txt": "kept\ndropped\n"})
	p.start("worker", "--agents", ".").says("worker started")
	server := p.startAPI()
	p.orch("budget", "set", "--tenant", "acme", "--max", "20", "--per", "month").wantCode(0)
	p.orch("budget", "set", "--agent", "Workshop", "--max", "100", "--per", "day").wantCode(0)
	customer := server.as("customer", "run", "acme")
	for _, id := range []string{"settle", "halt", "cap", "flaky", "question"} {
		order, _ := json.Marshal(map[string]string{"id": id, "message": id + " " + runMarkup})
		customer.post("/v1/agents/Workshop/runs", string(order)).want(http.StatusCreated)
	}
	b := openConsole(t, server.url, p.createToken("manager", "approve", ""))

	b.open("/runs/@acme:settle")
	b.shows(runStateAndAll, "waiting!", "wants to call refund", "of $0.50", "of $0.25", "of $20.00 a month", "of $100.00 a day")
	b.shows(stepsText, `approval refund {"note"`, "emit begun settle "+runMarkup)
	b.shows(`String(/\d (s|min)/.test(document.querySelector(".step.by-wait .took").innerText))`, "true") // The wait grows, though history does not.
	b.shows(`document.getElementById("changes").innerText`, "<u>.txt", "-dropped", "+settle "+runMarkup)
	call := b.openStep("model")
	b.shows(call+".textContent", "kind and brief", "Refund one order.", "settle "+runMarkup, "I will refund "+runMarkup)
	b.shows(plantedCount, "0 planted")
	b.photograph("run-waiting")
	b.click("Approve")
	b.shows(pageText, "Approved.", "The model is writing")
	b.set("Message", "say sorry "+runMarkup)
	b.click("Steer")
	b.shows(pageText, "Your message was sent.")
	close(release)
	b.shows(runStateAndAll, "completed!", "Result", "steer say sorry "+runMarkup, "Over time", "of $0.50")
	b.shows(`document.getElementById("outcome").innerText`, "say sorry "+runMarkup)
	b.shows(plantedCount, "0 planted")

	b.open("/runs/@acme:halt")
	b.lacks(b.shows(runStateAndAll, "halted!", "Why it halted", "no stock of halt "+runMarkup), "Over time", "Retry")
	b.open("/runs/@acme:cap")
	b.shows(runStateAndAll, "failed!", "Stopped by a cap: max_spend of $0.000001 (main.orch:13)")

	b.open("/runs/@acme:flaky")
	b.shows(runStateAndAll, "failed!", "Error provider", "the key has expired "+runMarkup, "main.orch:14")
	b.shows(plantedCount, "0 planted")
	b.photograph("run-failed")
	mended.Store(true)
	b.click("Retry")
	b.shows(runStateAndAll, "The run was retried.", "completed!", "re flaky")

	// A customer sees neither prompts, nor files, nor what other tenants have spent.
	own := openConsole(t, server.url, customer.token)
	own.open("/runs/settle")
	own.lacks(own.shows(`document.body.textContent`, "a month", "needs the role approve"), "a day", "Show the whole call")
	for _, path := range []string{"/runs/settle/changes", "/runs/settle/steps/5"} {
		own.open(path)
		own.shows(pageText, "Forbidden")
	}
	own.open("/runs/question")
	own.shows(stepsText, "ask Which one?")
	own.click("Stop…")
	own.click("Stop the run")
	own.shows(runStateAndAll, "halted!", "Stopped on request.")
	stranger := openConsole(t, server.url, p.createToken("stranger", "admin", "other"))
	for _, path := range []string{"", "/changes", "/steps/5"} {
		stranger.open("/runs/@acme:settle" + path)
		stranger.shows(pageText, "Not Found")
	}

	p.orch("trace", "@acme:settle", "--html", "run.html").wantCode(0)
	b.do(chromedp.Navigate("file://" + p.path("run.html")))
	b.shows(runStateAndAll, "completed!", "+settle "+runMarkup, "Over time")
	b.shows(b.openStep("model")+".innerText", "System prompt", "I will refund "+runMarkup)
	b.shows(`document.querySelectorAll("u, form, button, script, link, img, [href]:not([href^='#'])").length + " strays"`, "0 strays")
	if page := p.read("run.html"); strings.Count(page, "kind and brief") != 1 || strings.Contains(page, "ZgotmplZ") {
		t.Errorf("want the system prompt once in %s", page)
	}
	b.photograph("run-file")
	b.do(chromedp.EmulateViewport(390, 900))
	b.shows(`String([...document.querySelectorAll(".step .what")].every(name => name.clientWidth > 280))`, "true")
	b.shows(`getComputedStyle(document.querySelector(".step:not([open]) .words"), "::before").rotate`, "-45deg") // It is the mark of a row that opens.
}

func TestARunGoesOnWhileItsPageIsRead(t *testing.T) {
	t.Parallel()
	p, proceed := streamingProject(t)
	p.write(files{"main.orch": strings.Replace(p.read("main.orch"), "return said", "receive \"go\"\n        return said", 1)})
	p.start("worker", "--agents", ".", "--allow-env", "LIVE_KEY").says("worker started")
	b := openConsole(t, p.startAPI().url, p.createToken("manager", "approve", ""))
	p.orch("start", "Talker", "-t", "go", "--id", "talk").wantCode(0)
	b.open("/runs/talk")
	b.shows(runStateAndAll, "running!", "The model is writing", "2Jstart")

	row := b.openStep("begun")
	b.fill("#steer-text", "half a thought")
	b.shows(`(scrollTo(0, 0), window.sameLoad = "same load")`, "same load")
	proceed <- struct{}{}
	b.lacks(b.shows(pageText, "key «LIVE_KEY» and", "unconfirmed"), "sk-live")
	b.photograph("run-writing")
	proceed <- struct{}{}
	b.shows(runStateAndAll, "waiting!", "note 19", "It waits for the event go")
	b.shows(`[sameLoad, `+row+`.open, document.activeElement.value].join()`, "same load,true,half a thought")

	b.click("Steer") // No delegation is open, so the message is refused, and must not be lost.
	b.shows(`document.querySelector("[role=alert]").innerText + document.getElementById("steer-text").value`, "half a thought")
	p.orch("send", "talk", "go", `"now"`).wantCode(0)
	b.lacks(b.shows(runStateAndAll, "completed!", liveReply), "The model is writing")
}
