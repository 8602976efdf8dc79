package command

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

// offline runs a command that needs no server, in the current folder, and checks its exit code and output.
func offline(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if got := Execute(args, Host{In: strings.NewReader(""), Out: &out, Err: &out}); got != code || !strings.Contains(out.String(), want) {
		t.Errorf("orch %v gave %d, want %d and %q:\n%s", args, got, code, want, &out)
	}
}

func save(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNewAgentIsReadyToUse(t *testing.T) {
	t.Chdir(t.TempDir())
	offline(t, 0, "9 help-desk.orch", "new", "9 help-desk")
	offline(t, 2, "exists already", "new", "9 help-desk.orch")
	offline(t, 0, "", "fmt", "--check", "9 help-desk.orch")
	offline(t, 0, "1 passed, 0 failed", "test")
	offline(t, 0, `"agent":"Agent9HelpDesk"`, "info", "9 help-desk.orch", "--json")
	offline(t, 0, "IR 2", "version")
	offline(t, 0, "__orch", "completion", "bash")
	if _, err := os.Stat(".orchard"); err == nil {
		t.Error("a data folder was made")
	}
}

func TestFmt(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.orch", "fn f( ){1+2}")
	save(t, "b.orch", "fn f( {")
	offline(t, 1, "a.orch", "fmt", "--check", "a.orch")
	offline(t, 2, "b.orch:1:", "fmt", "b.orch", "a.orch")
	if text, _ := os.ReadFile("a.orch"); string(text) != "fn f() { 1 + 2 }\n" {
		t.Errorf("got %q", text)
	}
}

const checkout = `agent Shop {
    model { provider: openai, name: "gpt-4o" }
    policy { max_spend: $0.25, allowed_domains: ["shop.test"] }
    state paid: money = $0
    @unsafe
    tool pay(amount: money) -> json { http.post("https://shop.test/pay", headers: { key: env.SHOP_KEY }) }
    tool price() -> money { http.get("https://shop.test/price") }
    skill buy(n: int) -> str {
        sleep(1d)
        paid += price() * n
        "{pay(paid).id} {paid} {recall_one("name")}"
    }
    on message(text: str) -> str { delegate text }
}`

func TestInfo(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "shop.orch", checkout)
	for _, want := range []string{"$0.25 a run", "shop.test", "SHOP_KEY", "buy(n: int)"} {
		offline(t, 0, want, "info", "shop.orch")
	}
	save(t, "shop.orch", strings.Replace(checkout, "max_spend: $0.25, ", "", 1))
	offline(t, 0, "$5.00 a run when unattended", "info", "shop.orch")
}

func TestCases(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "shop.orch", checkout)
	const buy = "- {skill: buy, args: {n: 2}, state: {paid: $1}, facts: {name: tea}, tools: {price: [{result: $2.50}], http.post: [%s]}, "
	paying := func(stub, rest string) string { return strings.Replace(buy, "%s", stub, 1) + rest + "}" }
	for _, c := range []struct {
		cases string
		code  int
		want  string
	}{
		{paying("{result: {status: 200, body: {id: 7}}}", "approvals: [true], expect: {reply: 7 $6.00 tea, calls: [buy, price, pay, http.post, recall]}"), 0, "1 passed"},
		{paying("{lost: true}", "approvals: [true], expect: {error: unknown_outcome}"), 0, "1 passed"},
		{paying("{lost: true}", "approvals: [false], expect: {error: denied}"), 1, "http.post has a stub, but was never called"},
		{paying("{lost: true}", "expect: {}"), 1, "no answer left in approvals"},
		{"\uFEFF- message: hi\r\n  model: [{error: 503}, {text: hello}]\r\n  expect: {reply: hello, steps: 1, spend: $0.00075}\r\n", 0, "1 passed"},
		{"- {model: [{text: hello}], expect: {reply: bye, max_spend: $0.0001}}", 1, "it spent $0.00075, against a max_spend of $0.0001"},
		{"- {model: [{text: a}, {text: b}], expect: {reply: b}}", 1, "model turn 2 was never asked for"},
		{"- {model: [{tool_calls: [{name: price}]}]}", 1, "no stub for http.get"},
		{"- {expect: {rply: a}}", 2, "line 1: field rply is not a key of expect"},
		{"", 2, "no cases"},
	} {
		save(t, "shop.test.yaml", c.cases)
		offline(t, c.code, c.want, "test", "shop.orch")
	}
}
