package move

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

func (r *run) send(kind effect.LetterKind, data string) {
	r.compute()
	sent := effect.ReadLetter(kind, []byte(data))
	delivery := r.Deliver(sent)
	sent.Number = delivery.Number
	if delivery.Answered != nil {
		r.hooks.Resolved(r.now, *delivery.Answered)
	} else if !sent.IsAnswer() {
		r.hooks.Delivered(r.now, sent)
	}
	r.show(r.Drain())
	r.compute()
}

func TestARetryKeepsAnswersAndEvents(t *testing.T) {
	const start = `let n = ask as int "How many?"; let first = receive "paid"; `
	r := begin(t, agent("", start+`throw "a bug"`), kindWorld)
	r.send(effect.EventLetter, `{"name": "paid", "value": "a", "id": "1"}`)
	r.send(effect.EventLetter, `{"name": "paid", "value": "b"}`)
	r.send(effect.EventLetter, `{"name": "paid", "value": []}`)
	r.send(effect.AnswerLetter, `{"id": "a1", "value": 3}`)
	r.expect("failed: a bug")
	r.mustMove(agent("", start+`"{n} {first} {receive "paid"} {receive "paid"}"`), contract.Move{})
	r.send(effect.EventLetter, `{"name": "paid", "value": "again", "id": "1"}`)
	r.send(effect.EventLetter, `{"name": "paid", "value": "c"}`)
	r.expect("completed: 3 a b c")
	if unused := r.Progress().Unused; unused.Count != 1 || unused.Newest[0].Number != 3 {
		t.Errorf("the unused letters are %+v", unused)
	}
}

func TestAMoveKeepsAWaitsDeadlineAndARetryRenewsIt(t *testing.T) {
	source := agent("", `receive "paid" with { timeout: 1h }`)
	r := begin(t, source, func(effect.Effect) effect.Result { return effect.Result{} })
	r.compute()
	r.now += 1000
	r.mustMove(source+"\n// changed", contract.Move{})
	if until := r.Waiting()[0].Until(); until != 3_600_000 {
		t.Errorf("after an upgrade it waits until %d", until)
	}
	r.expect(`failed: no event "paid" came within 1h`, "receive")
	r.mustMove(source, contract.Move{})
	if until := r.Waiting()[0].Until(); until != r.now+3_600_000 {
		t.Errorf("after a retry at %d it waits until %d", r.now, until)
	}
	r.send(effect.EventLetter, `{"name": "paid", "value": "late"}`)
	r.expect("completed: late")
}

func TestAMoveKeepsMessagesAndEditsWhereTheyWere(t *testing.T) {
	const members = "@unsafe tool step(n: int = 1) -> int { http.post(\"https://pay.example/{n}\"); n }"
	r := begin(t, agent(members, `delegate "step 1"; throw "a bug"`), kindWorld)
	r.advance(1)
	r.send(effect.SteerLetter, `"first"`)
	for r.advance(1); r.Waiting()[0].Approval == nil; {
		r.advance(1)
	}
	r.send(effect.SteerLetter, `"second"`)
	r.send(effect.ApprovalLetter, `{"id": "`+r.Waiting()[0].Approval.ID+`", "approve": true, "set": {"n": 2}}`)
	if got := r.finish(); !strings.Contains(got, "a bug") {
		t.Fatal(got)
	}
	r.mustMove(agent(members, `delegate "step 1"`), contract.Move{})
	r.expect("completed: second")
}

func TestAnAnswerThatNoLongerFitsIsAskedAgain(t *testing.T) {
	r := begin(t, agent("", `let n = ask "How many?"; sleep(1h); n`), kindWorld)
	r.send(effect.AnswerLetter, `{"id": "a1", "value": "a few"}`)
	r.mustMove(agent("", `let n = ask as int "How many?"; n`), contract.Move{})
	r.send(effect.AnswerLetter, `{"id": "`+r.Waiting()[0].Approval.ID+`", "value": 3}`)
	r.expect("completed: 3")
}

func TestARetryDeliversAnUnusedMessageAgainUnlessItIsOnce(t *testing.T) {
	for once, want := range map[string]string{"false": "completed: hurry", "true": "completed: go"} {
		r := begin(t, agent("", `delegate text`), func(effect.Effect) effect.Result { return effect.Result{Fault: &effect.ModelFault{Status: 401}} })
		r.advance(1)
		r.send(effect.SteerLetter, `{"text": "hurry", "once": `+once+`}`)
		r.finish()
		r.world = func(e effect.Effect) effect.Result {
			return effect.Result{Reply: &effect.ModelReply{Text: e.Model.Messages[len(e.Model.Messages)-1].Text}}
		}
		r.mustMove(agent("", `delegate text`), contract.Move{})
		if got := r.finish(); got != want {
			t.Errorf("with once %s: got %q, want %q", once, got, want)
		}
	}
}
