package machine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// send delivers a signal's data, runs on, and gives the last word on it.
func (s *session) send(kind effect.LetterKind, format string, args ...any) effect.Receipt {
	s.t.Helper()
	delivery := s.Deliver(effect.ReadLetter(kind, fmt.Appendf(nil, format, args...)))
	if given := delivery.Answered; given != nil {
		s.open = slices.DeleteFunc(slices.Clone(s.open), func(e effect.Effect) bool { return e.Step == given.Step })
	}
	s.run()
	return s.lastReceipt(delivery.Number)
}

func (s *session) lastReceipt(number int) (last effect.Receipt) {
	for _, receipt := range s.receipts {
		if receipt.Number == number {
			last = receipt
		}
	}
	return last
}

func (s *session) wantFate(receipt effect.Receipt, fate effect.Fate, reason string) {
	s.t.Helper()
	if receipt.Fate != fate || !strings.Contains(receipt.Reason, reason) {
		s.t.Fatalf("got %+v, want %s with %q", receipt, fate, reason)
	}
}

// reach serves effects until one of a name is open.
func (s *session) reach(name string, world func(effect.Effect) effect.Result) effect.Effect {
	s.t.Helper()
	for s.run(); len(s.open) > 0; s.answer(s.open[0], world(s.open[0])) {
		if at := slices.IndexFunc(s.open, func(e effect.Effect) bool { return e.Name == name }); at >= 0 {
			return s.open[at]
		}
	}
	s.t.Fatalf("the run ended before any %s: %s", name, describe(s.Outcome()))
	return effect.Effect{}
}

func (s *session) lastMessage() effect.Message {
	messages := s.named("delegate")[len(s.named("delegate"))-1].Model.Messages
	return messages[len(messages)-1]
}

const refunds = `@unsafe tool refund(order: int, amount: money) -> str {
	http.post("https://pay.example/debit", body: "{order} {amount}")
	http.post("https://pay.example/credit", body: "{order} {amount}")
	"refunded {amount}"
}
`

var refundCall = calls("refund", `{"order": 17, "amount": "$80"}`)

func TestAskTakesOnlyAnAnswerOfItsType(t *testing.T) {
	s := start(t, "type Order { number: int }\n"+probe("", `(ask as Order "Which?").number + 1`))
	request := s.reach("ask", script()).Approval
	if request.Kind != "ask" || !strings.Contains(string(request.Schema), `"number"`) {
		t.Fatalf("the request is %+v", request)
	}
	s.wantFate(s.send(effect.AnswerLetter, `{"id": %q, "value": {"number": "soon"}}`, request.ID), effect.Unused, "expected int")
	s.wantFate(s.send(effect.AnswerLetter, `{"id": %q, "value": {"number": 1, "rush": true}}`, request.ID), effect.Unused, `no "rush"`)
	s.wantFate(s.send(effect.ApprovalLetter, `{"id": %q, "approve": true}`, request.ID), effect.Unused, "is a question")
	s.wantFate(s.send(effect.AnswerLetter, `{"id": %q, "value": {"number": 16}}`, request.ID), effect.Used, "")
	s.wantFate(s.send(effect.AnswerLetter, `{"id": %q, "value": {"number": 1}}`, request.ID), effect.Unused, "")
	s.expect(script(), "17")
	if unused := s.Progress().Unused; unused.Count != 4 {
		t.Errorf("the unused letters are %+v", unused)
	}
}

func TestWaitsTimeOut(t *testing.T) {
	s := start(t, probe("", `try { ask "Who?" with { timeout: 2d } } catch e { emit e.kind }
		receive "paid" with { timeout: 1h }`))
	if until := s.reach("ask", script()).Until(); until != 2*24*3600*1000 {
		t.Errorf("the ask waits until %d", until)
	}
	s.expect(func(effect.Effect) effect.Result { return effect.Result{} }, `timeout: no event "paid" came within 1h`)
	if !slices.ContainsFunc(s.records, func(r effect.Record) bool { return r.Kind == "emit" && r.Text == "timeout" }) {
		t.Errorf("the ask threw no timeout: %+v", s.records)
	}
}

func TestEventsAreKeptInOrderAndOnce(t *testing.T) {
	s := start(t, probe("", `sleep(1s); [receive as int "n", receive as int "n", receive "code"]`))
	s.run()
	s.wantFate(s.send(effect.EventLetter, `{"name": "n", "value": 1, "id": 7}`), effect.Kept, "")
	s.wantFate(s.send(effect.EventLetter, `{"name": "n", "value": 9, "id": "7"}`), effect.Duplicate, "")
	s.wantFate(s.send(effect.EventLetter, `{"name": "n", "value": "many"}`), effect.Unused, "expected int")
	s.wantFate(s.send(effect.EventLetter, `{"name": "code", "value": 1.50}`), effect.Kept, "")
	stray := s.send(effect.EventLetter, `{"name": "other"}`)
	s.wantFate(stray, effect.Kept, "no receive of this name")
	s.answer(s.open[0], effect.Result{})
	s.wantFate(s.send(effect.EventLetter, `{"name": "n", "value": 2}`), effect.Used, "")
	s.expect(script(), `[1,2,"1.50"]`)
	s.wantFate(s.lastReceipt(stray.Number), effect.Unused, "the run ended")
}

func TestAFullInboxStillTakesWhatIsAwaited(t *testing.T) {
	s := start(t, probe("", `receive "go"`))
	s.run()
	s.restores = false
	for range effect.MaxKeptLetters {
		s.wantFate(s.send(effect.EventLetter, `{"name": "noise"}`), effect.Kept, "")
	}
	s.wantFate(s.send(effect.EventLetter, `{"name": "noise"}`), effect.Unused, "the inbox is full")
	s.wantFate(s.send(effect.EventLetter, `{"name": "go", "value": "on"}`), effect.Used, "")
	s.expect(script(), "on")
}

func TestAnApprovalRunsWhatWasEditedOrNothing(t *testing.T) {
	s := start(t, probe(refunds, `delegate text`))
	id := s.reach("approval", script(refundCall)).Approval.ID
	for extra, reason := range map[string]string{
		`"amount": 40`: "looks like an edit", `"new_amount": 40`: "looks like an edit", `"changes": {"Amount": 40}`: "looks like an edit",
		`"set": {"amount": "lots"}`: "expected money", `"set": {"sum": 40}`: `no "sum"`, `"set": 40`: "must be an object", `"set": {"amount": null}`: "expected money",
	} {
		s.wantFate(s.send(effect.ApprovalLetter, `{"id": %q, "approve": true, %s}`, id, extra), effect.Unused, reason)
	}
	s.wantFate(s.send(effect.ApprovalLetter, `{"id": %q, "approve": true, "by": "manager", "ticket": 5, "set": {"amount": 40}}`, id), effect.Used, "")
	s.finish(script(posted, posted, says("done")))
	if sent := string(s.named("http.post")[0].Tool.Args); !strings.Contains(sent, "17 $40") {
		t.Errorf("it sent %s", sent)
	}
	if told := s.lastMessage().Text; !strings.Contains(told, "edited by manager") || !strings.Contains(told, `"amount":40`) {
		t.Errorf("the model was told %s", told)
	}
	record := s.records[slices.IndexFunc(s.records, func(r effect.Record) bool { return r.Name == "refund" })]
	if !strings.Contains(record.Proposed, "80") || !strings.Contains(record.Args, "40") {
		t.Errorf("the record is %+v", record)
	}
}

func TestOnlyAnUnsafeCallCanBeEdited(t *testing.T) {
	s := start(t, probe("policy { allow_shell: ask }", `shell("rm x")`))
	id := s.reach("approval", script()).Approval.ID
	s.wantFate(s.send(effect.ApprovalLetter, `{"id": %q, "approve": true, "set": {"command": "ls"}}`, id), effect.Unused, "only the arguments of an @unsafe call")
	s.wantFate(s.send(effect.ApprovalLetter, `{"id": %q, "approve": false, "by": "ops", "reason": "not today"}`, id), effect.Used, "")
	s.expect(script(), "denied: denied by ops (not today): rm x")
}

func TestAReasonReachesTheModelAndACap(t *testing.T) {
	s := start(t, probe(refunds+"policy { max_steps: 2, on_violation: ask }", `delegate text; gen "more"`))
	s.send(effect.ApprovalLetter, `{"id": %q, "approve": false, "reason": "too much"}`, s.reach("approval", script(refundCall)).Approval.ID)
	if told := s.lastMessage().Text; !strings.Contains(told, "too much") {
		t.Errorf("the model was told %s", told)
	}
	s.send(effect.ApprovalLetter, `{"id": %q, "approve": false, "reason": "enough"}`, s.reach("approval", script()).Approval.ID)
	s.expect(script(), "denied: max_steps reached (2), and more was not approved (enough)")
}

func TestAMessageForcesOneMoreRequest(t *testing.T) {
	for _, ending := range []effect.Result{says("sent"), calls("task_complete", `{"result": "sent"}`, "task_complete", "{}")} {
		s := start(t, probe("", `delegate text`))
		s.reach("delegate", script())
		s.wantFate(s.send(effect.SteerLetter, `"cancel that"`), effect.Kept, "")
		s.expect(script(ending), "cancel that")
		s.wantFate(s.lastReceipt(1), effect.Used, "")
		if goal := s.named("session.commit")[0].Commit.Exchanges[0].Goal; goal != "hello\n\ncancel that" {
			t.Errorf("the conversation keeps %q", goal)
		}
	}
}

func TestAMessageGoesToTheOutermostDelegation(t *testing.T) {
	s := start(t, probe(`skill inner() { delegate "inner" with { tools: [] } }`, `delegate text`))
	s.answer(s.reach("delegate", script()), calls("skill_inner", "{}"))
	s.send(effect.SteerLetter, `{"text": "hurry"}`)
	s.expect(script(says("inner answer")), "hurry")
	if n := len(s.named("delegate")); n != 3 {
		t.Errorf("there were %d requests", n)
	}
}

func TestAMessageThatNothingTakesIsGivenBack(t *testing.T) {
	s := start(t, probe("", `gen "first"; sleep(1d); delegate text with { max_steps: 1 }`))
	first := s.reach("gen", script())
	s.wantFate(s.send(effect.SteerLetter, `"early"`), "", "")
	s.answer(first, says("ok"))
	s.wantFate(s.lastReceipt(1), effect.Unused, "no delegation is open")
	s.reach("delegate", script(effect.Result{}))
	s.send(effect.SteerLetter, `"past the cap"`)
	s.expect(script(says("the answer")), "the answer")
	s.wantFate(s.lastReceipt(2), effect.Unused, "the run ended")
}

func TestStopLetsAnUnsafeCallFinishAndCommits(t *testing.T) {
	s := start(t, probe(refunds+"policy { allow_unsafe_tools: true }\nstate turns: int = 0", `let said = delegate text; turns += 1; said`))
	s.reach("http.post", script(refundCall))
	s.wantFate(s.send(effect.StopLetter, `{"by": "ops"}`), effect.Used, "")
	s.wantFate(s.send(effect.StopLetter, ``), effect.Duplicate, "")
	s.expect(script(posted, posted), "[stopped by ops]")
	commit := s.named("session.commit")[0].Commit
	if len(s.canceled) > 0 || len(s.named("http.post")) != 2 || len(s.named("delegate")) != 1 || len(commit.State) != 1 {
		t.Errorf("it cancelled %v, and issued %+v", s.canceled, s.issued)
	}
	if kept := commit.Exchanges[0].Answer; !strings.Contains(kept, `- refund {"amount":80,"order":17}: done`) {
		t.Errorf("the conversation keeps %q", kept)
	}
}

func TestNothingNewBeginsAfterAStop(t *testing.T) {
	for _, body := range []string{
		`while true { delegate text }`,
		`while true { try { receive "x" } catch e { } }`,
		`try { refund(1, $1) } catch e { }; refund(2, $2)`,
		`delegate text with { on_limit: "throw" }`,
		`parallel { a: ask "who?", b: sleep(1d), c: gen text }`,
		`gen text; gen text`,
	} {
		s := start(t, probe(refunds+"state turns: int = 0\npolicy { max_steps: 1, on_violation: ask }", "turns += 1\n"+body))
		s.answer(s.run()[0], script()(s.open[0]))
		if body == `gen text; gen text` {
			s.reach("approval", script())
		}
		s.send(effect.StopLetter, "{}")
		s.expect(func(e effect.Effect) effect.Result {
			if e.Commit == nil && !slices.Contains(s.canceled, e.Step) {
				t.Errorf("%s: it still wants %s", body, e.Summary)
			}
			return effect.Result{Unsent: e.Commit == nil}
		}, "halted: stopped by request")
		if len(s.named("session.commit")[0].Commit.State) != 1 || s.Progress().StoppedBy != contract.StoppedByRequest {
			t.Errorf("%s: the turn was not committed as stopped", body)
		}
	}
}

func TestALostTurnLeavesANoteOfItsNeverAgainEffects(t *testing.T) {
	for want, end := range map[string]func(*session){
		": done":                             func(s *session) { s.finish(script(posted, posted)) },
		": may or may not have taken effect": func(s *session) { s.Cancel(); s.finish(script(effect.Result{Lost: "it was cancelled"})) },
	} {
		s := start(t, probe(refunds+"policy { allow_unsafe_tools: true }", `refund(17, $80); throw "a bug"`))
		s.reach("http.post", script())
		end(s)
		notes := s.named("session.release")[0].Commit.Exchanges
		if len(notes) != 1 || notes[0].Goal != "hello" || strings.Count(notes[0].Answer, "refund") != 1 || !strings.Contains(notes[0].Answer, want) {
			t.Errorf("the notes are %+v, want %q", notes, want)
		}
	}
}

func TestTheCapThatStoppedARunIsNamed(t *testing.T) {
	for body, want := range map[string]contract.Cap{
		"budget(spend: $0.00001) { gen text }":  {Name: "max_spend", Limit: "$0.00001", At: "main.orch:5"},
		"\ndelegate text with { max_steps: 0 }": {Name: "max_steps", Limit: "0", At: "main.orch:6"},
		"gen text; gen text":                    {Name: "max_steps", Limit: "1", At: "main.orch:3"},
	} {
		s := start(t, probe("policy { max_steps: 1 }", body))
		s.finish(script())
		if got := s.Progress().Cap; got == nil || *got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
