package move

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

const tools = `tool look() -> str { http.get("https://a.test/look") }
@unsafe(approve: false)
tool pay() -> str { http.post("https://a.test/pay") }
skill inner() -> str { delegate "look 3" }`

// failing gives a world that fails the chosen calls with a result, until it is mended.
func failing(result effect.Result, chosen func(effect.Effect) bool) (world func(effect.Effect) effect.Result, mend func()) {
	mended := false
	return func(e effect.Effect) effect.Result {
		if !mended && chosen(e) {
			return result
		}
		return kindWorld(e)
	}, func() { mended = true }
}

var expiredKey = effect.Result{Fault: &effect.ModelFault{Message: "the key has expired", Status: 401}}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if refusal, ok := errors.AsType[*Refusal](err); !ok || !strings.Contains(refusal.Reason, words) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func TestARetrySendsOnlyTheCallsThatWereLeft(t *testing.T) {
	modelCalls := 0
	world, mend := failing(expiredKey, func(e effect.Effect) bool {
		if e.Model != nil {
			modelCalls++
		}
		return e.Model != nil && modelCalls > 3
	})
	source := agent(tools, `delegate "skill_inner 1"; "done"`)
	r := begin(t, source, world)
	r.finish()
	mend()
	if report := r.mustMove(source, contract.Move{}); report.KeptSteps != 5 || report.NextAt != "main.orch:6" {
		t.Errorf("the report is %+v", report)
	}
	r.expect("completed: done", "delegate", "http.get", "delegate", "delegate")
}

func TestARetryKeepsOtherBranchesAndFailuresThatWereDealtWith(t *testing.T) {
	world, mend := failing(effect.Result{Value: json.RawMessage(`{"status": 401}`)}, func(e effect.Effect) bool { return e.Tool != nil })
	source := agent("", `try { http.get("https://a.test/optional") } catch e { gen "do without" }
		parallel { a: http.get("https://a.test/needed"), b: [gen "one", gen "two"] }`)
	r := begin(t, source, world)
	r.finish()
	step := r.served[2].Step
	mend()
	r.mustMove(source, contract.Move{})
	r.expect(`completed: {"a":"fine","b":["one","two"]}`, "http.get")
	if r.served[0].Step != step {
		t.Errorf("the call had step %d, and now has step %d and so another key", step, r.served[0].Step)
	}
}

func TestAFailureThatIsThrownAgainIsStillRetried(t *testing.T) {
	world, mend := failing(expiredKey, func(e effect.Effect) bool { return e.Model != nil })
	source := agent("", `try { gen "a" } catch e { http.get("https://a.test/alert"); throw e }`)
	r := begin(t, source, world)
	r.finish()
	mend()
	r.mustMove(source, contract.Move{})
	r.expect("completed: a", "gen")
}

func TestANeverAgainEffectInDoubtAsksUnderItsOldKey(t *testing.T) {
	world, mend := failing(effect.Result{Lost: "it died"}, func(e effect.Effect) bool { return e.Tool != nil })
	source := agent(tools, `pay()`)
	r := begin(t, source, world)
	r.finish()
	step := r.served[0].Step
	mend()
	r.mustMove(source, contract.Move{})
	request := r.Progress().Approvals
	r.mustMove("\n"+source, contract.Move{})
	if again := r.Progress().Approvals; len(request) != 1 || request[0].Kind != "repeat" || !slices.Equal(request, again) {
		t.Fatalf("it asked %+v, and after an upgrade %+v", request, again)
	}
	r.expect("completed: fine", "approval", "http.post")
	if r.served[1].Step != step {
		t.Errorf("the payment had step %d, and now has step %d", step, r.served[1].Step)
	}
}

func TestAMendedLastLineCostsNothing(t *testing.T) {
	const work = `let said = (0..5).map((i) => gen "item {i}"); pay(); `
	r := begin(t, agent(tools, work+`said[9]`), kindWorld)
	r.finish()
	_, err := r.move(agent(tools, work+`said[9]`), contract.Move{})
	wantRefusal(t, err, "would fail at once, at main.orch:8")
	spent := r.Totals().Usage
	r.mustMove(agent(tools, work+`said[4]`), contract.Move{})
	r.expect("completed: item 4")
	if r.Totals().Usage != spent {
		t.Errorf("the usage was %+v, and is %+v", spent, r.Totals().Usage)
	}
	_, err = r.move(agent(tools, work+`said[4]`), contract.Move{})
	wantRefusal(t, err, "it has completed")
}

func TestAPaymentThatIsNotArrivedAtNeedsForceAndThenAsks(t *testing.T) {
	r := begin(t, agent(tools, `gen "old"; pay(); throw "bug"`), kindWorld)
	r.finish()
	mended, last := agent(tools, `gen "new"; pay(); "done"`), r.LastStep
	_, err := r.move(mended, contract.Move{})
	wantRefusal(t, err, "http.post https://a.test/pay (main.orch:5)")
	report := r.mustMove(mended, contract.Move{Force: true})
	r.expect("completed: done", "gen", "approval", "http.post")
	if report.KeptSpend != 0 || r.Totals().Usage.Spend != 2*report.Spend || r.Totals().Usage.Steps != 2 || r.served[2].Step <= last {
		t.Errorf("the report is %+v, the usage %+v, and the new payment has step %d", report, r.Totals().Usage, r.served[2].Step)
	}
}

func TestAChosenStepIsDoneAgain(t *testing.T) {
	source := agent(tools, `gen "a"; gen "b"; pay(); sleep(1h); "done"`)
	r := begin(t, source, kindWorld)
	r.advance(3)
	r.Cancel()
	r.finish()
	r.mustMove(source, contract.Move{At: r.served[1].Step})
	r.expect("completed: done", "gen", "approval", "http.post")
}

func TestANewPersonaAndCapApplyFromTheNextCall(t *testing.T) {
	r := begin(t, agent(tools, `delegate "look 5"`), kindWorld)
	r.advance(7)
	if report := r.mustMove(agent(tools+"\npersona { tone: \"dry\" }", `delegate "look 5"`), contract.Move{}); report.KeptSteps != 6 {
		t.Fatalf("the report is %+v", report)
	}
	r.advance(3)
	if next, later := r.served[0].Model, r.served[2].Model; !strings.Contains(next.System, "dry") || next.Transcript == "" || later.System != "" {
		t.Errorf("the next call is %+v, and the one after it %+v", next, later)
	}
	if report := r.mustMove(agent(tools+"\npolicy { max_steps: 1, max_spend: $0.0001 }", `delegate "look 5"`), contract.Move{}); report.KeptSteps != 9 {
		t.Fatalf("under lower caps the report is %+v", report)
	}
	r.expect("completed: [stopped by policy: max_steps reached (1)]", "http.get")
}

func TestARetryWillNotWriteOverAnotherTurn(t *testing.T) {
	world, mend := failing(expiredKey, func(effect.Effect) bool { return true })
	source := agent("state n: int = 0", `n += 1; gen "a"; n`)
	r := begin(t, source, world)
	r.finish()
	mend()
	r.stored = []effect.Variable{{Memory: "A", Name: "n", Value: value.Int(7)}}
	_, err := r.move(source, contract.Move{})
	wantRefusal(t, err, "run other has changed")
	r.mustMove(source, contract.Move{Force: true})
	r.expect("completed: 1", "gen")
}

func TestARetryGivesATimeoutItsFullTimeButNotASleep(t *testing.T) {
	source := agent("@timeout(1h)\nskill slow() { sleep(50m) }", `slow()`)
	r := begin(t, source, kindWorld)
	r.advance(0)
	r.Cancel()
	r.finish()
	const day = 24 * 3600_000
	r.now = day
	r.mustMove(source, contract.Move{})
	if waits := r.Waiting(); waits[0].Timer.Until != day+3600_000 || waits[1].Timer.Until != 50*60_000 {
		t.Errorf("it waits until %d and %d", waits[0].Timer.Until, waits[1].Timer.Until)
	}
}

func TestARetryStillWantsTheFolderThatItWroteIn(t *testing.T) {
	source := agent("use files", `write_file("f", "new"); read_file("f")`)
	r := begin(t, source, func(e effect.Effect) effect.Result {
		if e.Tool.Writes {
			return effect.Result{Keeper: "first worker"}
		}
		return effect.Result{Keeper: "second worker", Error: &effect.Failure{Kind: "tool", Message: "the working folder was reset"}}
	})
	r.finish()
	r.mustMove(source, contract.Move{})
	if keeper := r.plan.Keepers["folder"]; keeper != "first worker" {
		t.Errorf("the folder is taken to be with the %s", keeper)
	}
}

func TestARetryDoesNotForgetWhatTheFailureLedTo(t *testing.T) {
	world, mend := failing(expiredKey, func(e effect.Effect) bool { return e.Model != nil })
	source := agent(tools, `try { gen "a" } catch e { pay(); throw e }`)
	r := begin(t, source, world)
	r.finish()
	mend()
	_, err := r.move(source, contract.Move{})
	wantRefusal(t, err, "does not arrive at it")
}

func TestAReportNamesTheWritesThatMayBeMadeAgain(t *testing.T) {
	r := begin(t, agent("", `gen "a"; http.post("https://a.test/note"); sleep(1h)`), kindWorld)
	r.advance(2)
	report := r.mustMove(agent("", `gen "b"; http.post("https://a.test/note"); sleep(1h)`), contract.Move{})
	if len(report.Repeats) != 1 || !strings.Contains(report.Repeats[0], "/note") {
		t.Errorf("the report is %+v", report)
	}
}

func TestAMoveKeepsACallOnlyOnTheSameFiles(t *testing.T) {
	world := func(e effect.Effect) effect.Result {
		result := effect.Result{Value: json.RawMessage(strconv.Quote(e.Tool.Workspace.Tree))}
		if e.Tool.Workspace.Saves {
			result.Tree = e.Tool.Workspace.Tree + "+" + e.Name
		}
		return result
	}
	r := begin(t, agent("use workspace", `write_file("a", "1"); read_file("a"); throw "a bug"`), world)
	r.finish()
	r.mustMove(agent("use workspace", `write_file("a", "1"); read_file("a"); append_file("a", "2"); throw "another"`), contract.Move{})
	r.expect("failed: another", "append_file")
	r.mustMove(agent("use workspace", `read_file("a")`), contract.Move{})
	r.expect("completed: +workspace.open", "read_file")
}
