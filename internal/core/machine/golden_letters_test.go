package machine_test

import "github.com/orchard/orchard/internal/core/effect"

// mailing is the letters that come while a scene waits for an effect whose JSON has some text.
type mailing struct {
	during  string
	letters []effect.Letter
}

func mailed(during string, letters ...effect.Letter) mailing { return mailing{during, letters} }

// addressedTo gives each answer the ID of the request that waits.
func (m mailing) addressedTo(waiting effect.Effect) (taped []tapedLetter) {
	for _, letter := range m.letters {
		if letter.IsAnswer() {
			letter.ID = waiting.Approval.ID
		}
		taped = append(taped, tapedLetter{letter.Kind, letter})
	}
	return taped
}

func letterScenes() []scene {
	yes, no := true, false
	answer := func(value effect.JSON) effect.Letter {
		return effect.Letter{Kind: effect.AnswerLetter, Value: value, By: "support"}
	}
	event := func(name, id string, value effect.JSON) effect.Letter {
		return effect.Letter{Kind: effect.EventLetter, Name: name, ID: id, Value: value}
	}
	edit := func(set effect.JSON) effect.Letter {
		return effect.Letter{Kind: effect.ApprovalLetter, Approve: &yes, Set: set, By: "manager"}
	}
	denial := effect.Letter{Kind: effect.ApprovalLetter, Approve: &no, Reason: "not today", By: "manager"}
	steer := effect.Letter{Kind: effect.SteerLetter, ID: "m1", Text: "be brief"}
	stop := effect.Letter{Kind: effect.StopLetter, By: "support", Reason: "enough"}
	const refund = "memory { conversation { enabled: true } }\n@unsafe\ntool refund(amount: money) -> str { \"paid {amount}\" }"
	return []scene{
		{name: "questions and events", source: probe("", attempts(
			`ask as int "How many?"`, `ask "Why?"`, `ask "Anybody?" with { timeout: 1m }`,
			`receive as int "early"`, `receive as money "paid"`, `receive "never" with { timeout: 1h }`)),
			mail: []mailing{
				mailed("How many?", event("early", "e1", `1`), event("early", "e1", `2`), event("early", "", `"x"`), event("other", "", `3`), steer, answer(`"many"`)),
				mailed("How many?", answer(`"17"`)), mailed("Why?", denial), mailed(`"name":"paid"`, event("paid", "", `"$20"`)),
			}, results: []effect.Result{{}}},
		{name: "edits and messages", source: probe(refund, `return delegate "settle it"`),
			results: []effect.Result{calls("refund", `{"amount": "$50"}`, "refund", `{"amount": "$60"}`), says("settled"), says("done")},
			mail: []mailing{
				mailed(`"unsafe"`, edit(`{"amount":"much"}`)), mailed(`"unsafe"`, edit(`{"amount":"$20"}`)), mailed(`"unsafe"`, denial),
				mailed("not today", steer, steer),
			}},
		{name: "stop", source: probe(refund, `let both = parallel { a: delegate "work", b: refund($1) }
			return both`), lateTool: "delegate", mail: []mailing{mailed(`"unsafe"`, stop, stop, steer)}, results: []effect.Result{{Unsent: true}}},
		{name: "note of a failed turn", source: probe(refund, `http.post("https://a.test")
			try { throw "broken" } finally { emit "tidied" }`), results: []effect.Result{gives(`{"status": 200, "body": "ok"}`)}},
	}
}
