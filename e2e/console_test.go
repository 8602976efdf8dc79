//go:build unix

package e2e

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const consoleShop = `#!orchard 3.0
enum Speed { Slow, Fast }
type Address { street: str, floor: int? }

agent Shop {
    MODEL

    @unsafe
    tool ship(note: str, fee: money, serial: int, speed: Speed, insured: bool, to: Address, tags: list<str>) -> str {
        return "{[note]} {fee} {serial} {speed} {insured} {to} {tags}"
    }

    @description("Send a parcel, once a manager agrees.")
    skill send(note: str) -> str {
        return ship(note, $24.50, 9007199254740993, Speed.Slow, false, Address { street: "Elm Road", floor: null }, ["glass"])
    }

    skill label(scan: file, price: money, copies: int = 2) -> str { return "{scan.name} {price} {copies}" }

    skill count() -> int { return 1 }

    on message(text: str) -> str {
        if text == "Where is it?" {
            let order = ask as int "What is the <b>order's</b> number?"
            return "Order {order} is on its way."
        }
        return gen text
    }
}
`

// consoleMarkup would set a global if it ran, and has a character that turns the text around.
const consoleMarkup = "\n</textarea><img src=x onerror=\"window.ran=1\"><script>window.ran=1</script>\r\ngpj.\u202eexe"

// consoleWorld is an `orch dev` of the shop, and its admin.
type consoleWorld struct {
	*apiServer
	admin apiClient
}

func startConsoleDev(p *project) consoleWorld {
	p.t.Helper()
	p.orch("check", "main.orch").wantCode(0)
	dev := p.awaitAPI(p.start("dev", "--ui", freeAddress(p.t), "--api", "0"))
	dev.says("Console:         " + dev.url + "/console/")
	return consoleWorld{dev, dev.withToken(regexp.MustCompile(`API token: +(\S+)`).FindStringSubmatch(dev.stdout.String())[1])}
}

// startAsking starts a run, and waits until it has a request.
func startAsking(c apiClient, agent, id, order string) {
	c.t.Helper()
	c.post("/v1/agents/"+agent+"/runs", fmt.Sprintf(`{"id": %q, %s}`, id, order)).want(http.StatusCreated)
	eventually(c.t, "the request of "+id, func() bool { return strings.Contains(c.get("/v1/runs?status=waiting").body, `"`+id+`"`) })
}

func TestConsole(t *testing.T) {
	t.Parallel()
	holdChromium(t)
	outlastMonthsEnd()
	model := modeltest.New(t, func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "Hello <i>there</i>.", Usage: policy.Tokens{Input: 249_900, Output: 100}}
	})
	w := startConsoleDev(newProject(t, files{"main.orch": strings.Replace(consoleShop, "MODEL", modelBlock(model), 1)}))
	for name, test := range map[string]func(*testing.T){
		"inbox": w.testInbox, "roles": w.testRoles, "sign-in": w.testSignIn, "skill": w.testSkill, "chat and spend": w.testChatAndSpend, "list": w.testList,
	} {
		t.Run(name, test)
	}
}

// tenant gives a client and a tab with a new token of a tenant, so that no other test's runs show.
func (w consoleWorld) tenant(t *testing.T, tenant, role string) (apiClient, tab) {
	t.Helper()
	c := apiClient{t, w.url, w.project.createToken(tenant+"-"+role, role, tenant)}
	return c, openConsole(t, w.url, c.token)
}

func (w consoleWorld) testInbox(t *testing.T) {
	c, b := w.tenant(t, "acme", "approve")
	b.shows(pageText, "Nothing waits for you")
	b.photograph("inbox-empty")
	quoted := strings.ReplaceAll(strconv.Quote(consoleMarkup), `\u202e`, "\u202e")
	startAsking(c, "Shop", "parcel/1", `"skill": "send", "args": {"note": `+quoted+`}`)
	startAsking(c, "Shop", "where", `"message": "Where is it?"`)
	b.open("/")
	b.shows(pageText, "2 requests wait", "wants to call ship", "<script>window.ran=1</script>", `gpj.\u202eexe`, "gpj.U+202Eexe", "$24.50", " left", "the <b>order's</b> number")
	b.shows(`"ran: " + window.ran + ", images: " + document.querySelectorAll("main img").length`, "ran: undefined, images: 0")
	b.photograph("inbox")

	b.click("Edit before approving")
	b.set("fee", "1,5")
	b.set("speed", "Fast")
	b.set("floor", "3")
	b.do(chromedp.Click(chromedp.CSS(`input[name$=".insured"][value=true]`)), chromedp.Click(chromedp.CSS(`input[name$=".tags.1:on"]`)))
	b.set("item 2", "this side up")
	b.click("Approve")
	b.shows(pageText, "Nothing was sent", "Write an amount")
	b.shows(`document.querySelector("[aria-invalid]").value`, "1,5")
	b.photograph("refused")
	b.set("fee", "20.10")
	b.click("Approve")
	b.shows(pageText, "Approved, with your edits.", "1 request waits")
	got := decodeReply[struct{ Result string }](c.get("/v1/runs/parcel%2F1?wait=1m")).Result
	want := "[" + quoted + `] $20.10 9007199254740993 Fast true {"floor":3,"street":"Elm Road"} ["glass","this side up"]`
	if got != want {
		t.Errorf("the tool got %s, want %s", got, want)
	}

	// The rest is done with no script, and the answer with the keyboard.
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(t, err)
	b.open("/")
	b.fill("input.short", "17"+kb.Enter)
	b.shows(pageText, "Your answer was sent.")
	c.get("/v1/runs/where?wait=1m").want(http.StatusOK, "Order 17 is on its way.")

	startAsking(c, "Shop", "kept", `"skill": "send", "args": {"note": "\n two\nlines "}`)
	b.open("/")
	b.click("Approve")
	b.shows(pageText, "Approved.")
	c.get("/v1/runs/kept?wait=1m").want(http.StatusOK, `\\n two\\nlines \"] $24.50 9007199254740993 Slow false`)

	startAsking(c, "Shop", "denied", `"skill": "send", "args": {"note": "again"}`)
	b.open("/")
	b.click("Deny…")
	b.set("Reason", "It was sent in May.")
	b.photograph("deny")
	b.click("Deny")
	b.shows(pageText, "Denied.")
	c.get("/v1/runs/denied?wait=1m").want(http.StatusOK, "denied by acme-approve (It was sent in May.)")
}

// postForm sends a form from the page that a tab shows, and gives the answer's status and text.
func postForm(address, body string) string {
	return fmt.Sprintf(`fetch(%q, {method: "POST", body: new URLSearchParams(%q)}).then(async r => r.status + " " + await r.text())`, address, body)
}

func (w consoleWorld) testRoles(t *testing.T) {
	c, runner := w.tenant(t, "birch", "run")
	startAsking(c, "Shop", "birch-parcel", `"skill": "send", "args": {"note": "for birch alone"}`)
	admin := openConsole(t, w.url, w.admin.token)
	admin.shows(pageText, "for birch alone", "Tenant birch", "Approve")
	action := admin.read(`document.querySelector(".answers form[action*=birch]").action`)
	key := admin.read(`document.querySelector("form[action*=birch] [name=key]").value`)
	approval := "verdict=approve&key=" + key

	runner.open("/")
	runner.lacks(runner.shows(pageText, "for birch alone", "has the role approve"), "Approve", "Deny")
	runner.shows(postForm(action, "verdict=approve&key="+runner.read(`document.querySelector(".request").id`)), "403 ", "needs the role approve")

	_, other := w.tenant(t, "cedar", "admin")
	other.shows(pageText, "Nothing waits for you")
	other.shows(postForm(action, approval), "404 ")
	other.open("/runs")
	other.shows(pageText, "There are no runs yet")
	other.open("/runs?tenant=birch")
	other.shows(pageText, "acts only for the tenant cedar")

	admin.shows(postForm(action, "verdict=approve&key=old"), "409 ", "has changed since you saw it")
	// Another port of the same host gets the cookie sent along, so only the guard stands in its way.
	site := httptest.NewServer(http.HandlerFunc(func(page http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(page, `<html><form method="post" action="%s"><input name="verdict" value="approve"><input name="key" value="%s"><button>Win</button></form>`, html.EscapeString(action), key)
	}))
	defer site.Close()
	admin.do(chromedp.Navigate(site.URL))
	admin.click("Win")
	admin.shows(pageText, "sent from another site")
	admin.photograph("error")
	c.get("/v1/runs/birch-parcel").want(http.StatusOK, `"status":"waiting"`)

	admin.open("/")
	admin.click("Approve")
	admin.shows(pageText, "Approved.")
	admin.shows(postForm(action, approval), "409 ", "no longer waits")
}

func (w consoleWorld) testSignIn(t *testing.T) {
	token := w.project.createToken("visitor", "run", "")
	b := newConsoleTab(t, w.url)
	b.open("/agents")
	b.set("Token", "orch_wrong")
	b.click("Sign in")
	b.shows(pageText, "unknown, or has been revoked")
	b.photograph("sign-in")
	b.signIn(token)
	b.shows(`location.href + " has cookies: [" + document.cookie + "]"`, "/console/agents has cookies: []")
	b.shows(`fetch("/v1/agents").then(r => "status " + r.status)`, "status 401")

	second := w.project.startAPI()
	b.do(chromedp.Navigate(second.url))
	b.shows(`location.href`, second.url+"/console/sign-in")
	b.signIn(token)
	b.click("Sign out")
	b.shows(pageText, "Sign in")
	b.open("/")
	b.shows(pageText, "Sign out")
	w.project.orch("token", "revoke", "visitor").wantCode(0)
	b.open("/")
	b.shows(`location.pathname`, "/console/sign-in")

	// A proxy that ends TLS passes on the browser's own headers.
	request, err := http.NewRequest(http.MethodPost, w.url+"/console/sign-in", strings.NewReader("token="+url.QueryEscape(w.admin.token)))
	must(t, err)
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Origin": {"https://" + request.Host}, "Sec-Fetch-Site": {"same-origin"}}
	response, err := http.DefaultTransport.RoundTrip(request)
	must(t, err)
	must(t, response.Body.Close())
	cookie := response.Cookies()[0]
	if !cookie.Secure || !strings.Contains(response.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Errorf("the headers are %v", response.Header)
	}
	nobody, sent := apiClient{t, w.url, ""}, cookie.Name+"="+cookie.Value
	nobody.call(http.MethodGet, "/v1/agents", "", "Cookie", sent).want(http.StatusUnauthorized)
	nobody.call(http.MethodGet, "/console/nowhere", "", "Cookie", sent).want(http.StatusNotFound, "no such page")
	nobody.call(http.MethodPost, "/console/agents/Shop/skills/count", strings.Repeat("x", 32<<20+1), "Cookie", sent, "Expect", "100-continue").
		want(http.StatusRequestEntityTooLarge, "32 MiB")

	slow := w.project.startAPI("--rate", "1")
	sent = "orch_console" + slow.url[strings.LastIndex(slow.url, ":")+1:] + "=" + w.project.createToken("hasty", "run", "")
	eventually(t, "the limit of the token's rate", func() bool {
		return apiClient{t, slow.url, ""}.call(http.MethodGet, "/console/agents", "", "Cookie", sent).status == http.StatusTooManyRequests
	})
}

func (w consoleWorld) testSkill(t *testing.T) {
	c, b := w.tenant(t, "dogwood", "run")
	scan, err := filepath.Abs("../examples/invoices/courier.png")
	must(t, err)
	b.click("Agents")
	b.shows(pageText, "version 1", "3 skills")
	b.photograph("agents")
	b.click("Shop")
	b.click("label")
	for _, price := range []string{"ten", "10.50"} {
		b.set("price", price)
		b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{scan}))
		if price == "ten" {
			b.click("Start the run")
			b.shows(pageText, "Write an amount", "Choose the files again")
			b.photograph("skill")
		}
	}
	// The same form is sent once by script, as a click whose answer got lost, and then by its button.
	first := b.shows(`fetch(location.href, {method: "POST", body: new FormData(document.querySelector("main form"))}).then(r => r.url)`, "/runs/console-")
	b.click("Start the run")
	b.shows(`location.href`, first)
	c.get("/v1/runs/"+filepath.Base(first)+"?wait=1m").want(http.StatusOK, "courier.png $10.50 2")
}

func (w consoleWorld) testChatAndSpend(t *testing.T) {
	w.project.orch("budget", "set", "--tenant", "elm", "--max", "$1", "--per", "month").wantCode(0)
	w.project.orch("budget", "set", "--agent", "Shop", "--max", "$2", "--per", "day").wantCode(0)
	_, b := w.tenant(t, "elm", "run")
	b.click("Spend")
	b.shows(pageText, "$0.00 of $1.00")
	b.shows(`"charts: " + document.querySelectorAll(".chart").length`, "charts: 0")

	b.open("/agents/Shop")
	b.click("Open the chat")
	b.set("Message", "Good <u>morning</u>")
	b.click("Send")
	b.shows(pageText, "Good <u>morning</u>", "Hello <i>there</i>.")
	b.set("Message", "Where is it?")
	b.click("Send")
	b.set("Your answer", "17")
	b.photograph("chat-question")
	b.click("Answer")
	b.shows(pageText, "Order 17 is on its way.", "Hello <i>there</i>.")
	b.photograph("chat")

	apiClient{t, w.url, w.admin.token}.post("/v1/agents/Shop/runs?wait=1m", `{"message": "Hello", "tenant": "fir"}`).want(http.StatusCreated, "completed")
	b.click("Spend")
	b.lacks(b.shows(pageText, "$0.25 of $1.00", "$0.75 left"), "fir", "$0.50")
	b.click("By agent")
	b.lacks(b.shows(pageText, "Shop", "$0.25"), "$2.00", "$0.50")

	admin := openConsole(t, w.url, w.admin.token)
	admin.open("/agents/Shop")
	admin.shows(pageText, "Today: $0.50 of $2.00", "current")
	admin.photograph("agent")
	admin.open("/spend?by=tenant")
	admin.click("Show as a table")
	admin.shows(pageText, "elm", "fir", "Unconfirmed")
	admin.photograph("spend")
	admin.click("Previous month")
	admin.shows(pageText, "Nothing was spent")
}

func (w consoleWorld) testList(t *testing.T) {
	const counts = 50 // With one more run, that is two pages.
	c, b := w.tenant(t, "ginkgo", "run")
	for range counts {
		c.post("/v1/agents/Shop/runs", `{"skill": "count"}`).want(http.StatusCreated)
	}
	startAsking(c, "Shop", "mine", `"skill": "send", "args": {"note": "<b>bold</b>"}, "session": "morning"`)
	eventually(t, "the list of ended runs", func() bool { return strings.Count(c.get("/v1/runs?status=completed").body, `"id"`) == counts })
	const rows = `"[" + document.querySelectorAll("tbody tr").length + " rows]"`
	b.click("Runs")
	b.shows(rows, "[50 rows]")
	b.photograph("runs")
	b.click("Next page")
	b.shows(rows, "[1 rows]")
	b.set("Status", "waiting")
	b.set("Session", "morning")
	b.click("Filter")
	b.lacks(b.shows(pageText, "Clear", "mine", "<b>bold</b>"), "Shop.count")
	b.set("Status", "failed")
	b.click("Filter")
	b.shows(pageText, "No run matches")
	c.post("/v1/runs/mine/cancel", "").want(http.StatusOK)
}

// TestConsolePicture makes the manual's picture again:
//
//	ORCH_TEST_PICTURE=$PWD/docs/console.png go test ./e2e -run ConsolePicture
func TestConsolePicture(t *testing.T) {
	path := os.Getenv("ORCH_TEST_PICTURE")
	if path == "" {
		t.Skip("set ORCH_TEST_PICTURE to the file to write")
	}
	example := files{}
	for name, source := range map[string]string{"main.orch": "desk.orch", "desk.yaml": "desk.yaml"} {
		text, err := os.ReadFile(filepath.Join("../examples", source))
		must(t, err)
		example[name] = string(text)
	}
	w := startConsoleDev(newProject(t, example))
	startAsking(w.admin, "Desk", "mail-1", `"message": "My order came broken."`)
	b := openConsole(t, w.url, w.project.createToken("manager", "approve", ""))
	b.set("Your answer", "17")
	b.click("Answer")
	eventually(t, "the refund", func() bool { return strings.Contains(w.admin.get("/v1/runs/mail-1").body, `"kind":"unsafe"`) })
	startAsking(w.admin, "Desk", "mail-2", `"message": "The lamp that you sent has no plug."`)
	b.do(chromedp.EmulateViewport(900, 750, chromedp.EmulateScale(1.5)))
	b.open("/")
	b.shows(pageText, "$24.50", "has a question")
	b.savePicture(path, "light")
}
