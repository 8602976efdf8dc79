package machine_test

import (
	"encoding/json"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// ruleScenes reach the rules of machine 2 that no other scene does.
func ruleScenes() []scene {
	billed := says("billed")
	billed.Reply.Tokens.Billed, billed.Warnings = 1234, []string{"the model is old"}
	cutCall := ends(effect.CutOff, "")
	cutCall.Reply.CutCall = true
	failed := effect.Result{Error: &effect.Failure{Kind: "tool", Message: "there is no such file"}}
	read := calls("read_file", `{"path": "a"}`)
	picture := effect.File{Name: "a.png", Type: "image/png", Size: 900, Hash: "any", Width: 40, Height: 30}
	pictureJSON := `{"name": "a.png", "type": "image/png", "size": 900, "hash": "any", "width": 40, "height": 30, "pages": 0, "text_size": 0}`
	wrote := func(tree string) effect.Result {
		return effect.Result{Value: json.RawMessage(`{"path": "a", "bytes": 1}`), Tree: tree}
	}
	return []scene{
		{name: "several models", model: effect.ModelInfo{Window: 9000, MaxOutput: 6000, Reasons: true},
			source: probe("model cheap { provider: mock, name: \"echo\", effort: low }\npolicy { max_spend: $5 }\ntype Note { text: str }",
				attempts(`gen "a" with { model: cheap }`, `gen as Note "b"`, `gen "c" with { model: text }`, `run.spend`)),
			results: []effect.Result{billed, says("{\"Note\": {\"text\": \"two\nlines\"}}")}},
		{name: "endings", source: probe("tool pay(amount: money) -> money { amount }", `delegate text`), results: []effect.Result{
			says(""), cutCall, calls("pay", `{"amount": "much"}`), calls("pay", `{"amount": "$1"}`, "task_complete", `{"result": "done"}`),
		}},
		{name: "breaker", source: probe("use files", `delegate text`), results: []effect.Result{
			read, failed, read, failed, read, failed, read, calls("write_file", `{"path": "a", "content": "b"}`), wrote(""),
			read, gives(`{"content": "b"}`), says("done"),
		}},
		{name: "files", model: effect.ModelInfo{Images: effect.Can},
			source:  probe("use files\npolicy { max_spend: $5 }", attempts(`gen "read it" with { files: [load_file("a.png")] }`, `delegate text with { tools: [load_file] }`)),
			results: []effect.Result{gives(pictureJSON), says("a tree"), calls("load_file", `{"path": "a.png"}`), gives(pictureJSON), says("a tree")}},
		{name: "MCP with files", source: probe("policy { allow_mcp: true }\n"+gatedServer, `delegate text`), results: []effect.Result{
			serverTools, calls("db_add_row", `{"n": 1, "note": null}`), {Value: json.RawMessage(`{"rows": 1}`), Content: "one row", Files: []effect.File{picture}}, says("done"),
		}},
		{name: "workspace", source: probe(`use workspace { scope: session, ignore: ["cache"] }`,
			attempts(`parallel { a: write_file("a", "1"), b: write_file("b", "2") }`, `read_file("a")`)),
			results: []effect.Result{{Value: json.RawMessage(`null`), Tree: "first"}, wrote("second"), wrote("third"), gives(`{"content": "1"}`)}},
		{name: "embeddings", recallCost: 700, source: probe(`policy { max_spend: $1 }
			memory { semantic { enabled: true, embeddings { provider: openai } } }
			knowledge { text: "Oaks have roots." }`, `delegate text`)},
		{name: "write under a timeout", lateTool: "write_file", source: probe("use files\n@timeout(1s)\ntool slow() { write_file(\"a\", \"b\") }", attempts(`slow()`)),
			results: []effect.Result{wrote("")}},
		{name: "wide and large", source: probe("", attempts(
			`(0..12).map((i) => { sleep(1s); i }, concurrency: 9).length`, `http.get("https://a.test", headers: { a: null }).length`)),
			results: []effect.Result{gives(`{"status": 200, "body": "` + strings.Repeat("long ", 40_000) + `"}`)}},
		{name: "tenant's budget", source: probe("", `gen "a"`),
			results: []effect.Result{{Capped: true, Unsent: true, Budget: &monthlyBudget}}},
	}
}

var monthlyBudget = policy.Budget{Of: policy.Tenant, Name: "acme", Per: policy.Month, Max: policy.Dollar}
