package machine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
)

// listener shows each value that reaches it in an emit, or in the body of a payment.
var listener = probe(`policy { max_steps: 14, max_tool_calls: 40 }
tool wait() -> str { let n = receive as int "n" with { timeout: 1h }; emit "got {n};"; "came" }
tool query() -> str { let n = ask as int "How many?"; emit "got {n};"; "told" }
@unsafe tool pay(n: int) -> str { http.post("https://pay.example", body: "got {n};"); "paid" }
skill inner() -> str { delegate "inner" with { tools: [wait, query, pay] } }`,
	`try { wait() } catch e { }
parallel { a: delegate "one", b: if true { try { query() } catch e { "" } }, c: delegate "two" }
delegate "three"`)

// correspondent sends letters that each hold a number of their own, and plays the model.
type correspondent struct {
	*rand.Rand
	*session
	sent     []sentLetter // by number, from 1
	requests []string
	calls    int
}

type sentLetter struct {
	kind effect.LetterKind
	data string
	mark int // the number in it, if it has one that the program could use
}

func (c *correspondent) compose() sentLetter {
	mark, request := 1000+len(c.sent), "a0"
	if len(c.requests) > 0 { // Mostly a recent one, which may have ended.
		request = c.requests[max(0, len(c.requests)-1-c.IntN(3))]
	}
	switch luck := c.IntN(100); {
	case luck < 15 && len(c.sent) > 0:
		return c.sent[c.IntN(len(c.sent))]
	case luck < 30:
		junk := []string{``, `{`, `7`, `{"id": []}`, `{"name": "n", "value": "x"}`, `{"text": " "}`, `{"id": "` + request + `", "approve": true, "n": 1}`, `{"id": "` + request + `", "value": {}}`}
		return sentLetter{kind: effect.LetterKinds()[c.IntN(4)], data: junk[c.IntN(len(junk))]}
	case luck < 48:
		return sentLetter{effect.EventLetter, fmt.Sprintf(`{"name": "n", "value": %d, "id": "%[1]d"}`, mark), mark}
	case luck < 63:
		return sentLetter{effect.AnswerLetter, fmt.Sprintf(`{"id": %q, "value": %d}`, request, mark), mark}
	case luck < 78:
		return sentLetter{effect.ApprovalLetter, fmt.Sprintf(`{"id": %q, "approve": true, "set": {"n": %d}}`, request, mark), mark}
	case luck < 82:
		return sentLetter{kind: effect.ApprovalLetter, data: fmt.Sprintf(`{"id": %q, "approve": false}`, request)}
	case luck < 99:
		return sentLetter{effect.SteerLetter, fmt.Sprintf(`{"text": "got %d;", "id": "%[1]d"}`, mark), mark}
	}
	return sentLetter{kind: effect.StopLetter}
}

// deliver does not run the machine, so that letters also come together, and in the middle of computing.
func (c *correspondent) deliver() {
	letter := c.compose()
	c.sent = append(c.sent, letter)
	if given := c.Deliver(effect.ReadLetter(letter.kind, []byte(letter.data))).Answered; given != nil {
		c.open = slices.DeleteFunc(slices.Clone(c.open), func(e effect.Effect) bool { return e.Step == given.Step })
	}
}

func (c *correspondent) result(e effect.Effect) effect.Result {
	switch luck := c.IntN(12); {
	case e.IsWait():
		return effect.Result{}
	case e.Tool != nil:
		return posted
	case e.Model == nil:
		return script()(e)
	case luck == 0:
		return effect.Result{Lost: "the worker died"}
	case luck == 1:
		return effect.Result{Fault: &effect.ModelFault{Status: 503, Retryable: true}}
	case luck < 5:
		return says("done")
	}
	result := says("")
	for range 1 + c.IntN(3) {
		call := [][2]string{{"wait", "{}"}, {"query", "{}"}, {"pay", `{"n": 1}`}, {"skill_inner", "{}"}, {"task_complete", `{"result": "done"}`}}[c.IntN(5)]
		c.calls++
		result.Reply.Calls = append(result.Reply.Calls, effect.Call{ID: fmt.Sprint("c", c.calls), Name: call[0], Args: call[1]})
	}
	return result
}

// checkConversation wants each call answered at once and once, and the last word to be the user's or a tool's.
func checkConversation(messages []effect.Message) error {
	var unanswered []effect.Call
	for i, m := range messages {
		switch {
		case m.Role == effect.Tool && (len(unanswered) == 0 || unanswered[0].ID != m.CallID):
			return fmt.Errorf("message %d answers no call", i)
		case m.Role == effect.Tool:
			unanswered = unanswered[1:]
		case len(unanswered) > 0:
			return fmt.Errorf("message %d comes before a call's result", i)
		case m.Role == effect.Assistant && (i == 0 || messages[i-1].Role == effect.Assistant || i == len(messages)-1):
			return fmt.Errorf("message %d is the assistant's, out of turn", i)
		default:
			unanswered = m.Calls
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("%d calls have no result", len(unanswered))
	}
	return nil
}

// uses counts how often each number reached the program, a payment, or a conversation with a model.
func (c *correspondent) uses() func(mark int) int {
	var seen strings.Builder
	conversations := map[int][]effect.Message{} // the last request of each delegation has all of its messages
	for _, e := range c.issued {
		if e.Tool != nil {
			seen.Write(e.Tool.Args)
		}
		if e.Model != nil {
			conversations[e.Parent] = e.Model.Messages
		}
	}
	for _, messages := range conversations {
		for _, m := range messages {
			if m.Steers {
				seen.WriteString(m.Text)
			}
		}
	}
	for _, r := range c.records {
		if r.Kind == "emit" {
			seen.WriteString(r.Text)
		}
	}
	return func(mark int) int { return strings.Count(seen.String(), fmt.Sprintf("got %d;", mark)) }
}

func (c *correspondent) play() {
	for c.run(); c.Outcome() == nil; {
		for _, e := range c.open {
			if e.Approval != nil && !slices.Contains(c.requests, e.Approval.ID) {
				c.requests = append(c.requests, e.Approval.ID)
			}
		}
		c.restores = c.IntN(6) == 0
		if len(c.open) == 0 {
			c.t.Fatalf("the run is stuck")
		}
		e := c.open[c.IntN(len(c.open))]
		if !e.IsWait() || c.IntN(4) == 0 {
			c.open = slices.DeleteFunc(slices.Clone(c.open), func(other effect.Effect) bool { return other.Step == e.Step })
			c.Resolve(e.Step, c.result(e))
			c.Run(c.now, int64(c.IntN(3000)))
		}
		for c.IntN(2) == 0 {
			c.deliver()
		}
		c.run()
	}
	c.deliver()
	c.run()
}

func TestEachLetterIsUsedOnceOrReported(t *testing.T) {
	program := start(t, listener).program
	totals := map[string]int{}
	for seed := range uint64(300) {
		m, err := machine.New(program, machine.Start{Version: machine.Version, Session: "s", Input: json.RawMessage(`"hello"`), Attended: true})
		must(t, err)
		c := &correspondent{Rand: rand.New(rand.NewPCG(seed, 3)), session: &session{Machine: m, t: t, program: program, slice: 1 << 24}}
		c.play()
		if c.Outcome().Status == machine.Failed {
			t.Fatalf("seed %d: %s", seed, describe(c.Outcome()))
		}
		for _, e := range c.named("delegate") {
			if err := checkConversation(e.Model.Messages); err != nil {
				t.Fatalf("seed %d, step %d: %v\n%+v", seed, e.Step, err, e.Model.Messages)
			}
		}
		c.checkFates(seed, totals)
	}
	for _, kind := range effect.LetterKinds() {
		if totals[string(kind)+" used"] < 20 || totals[string(kind)+" unused"] == 0 {
			t.Errorf("too few letters of the kind %s were used, or unused, to prove much: %v", kind, totals)
		}
	}
}

func (c *correspondent) checkFates(seed uint64, totals map[string]int) {
	finals, used, unused := map[int]int{}, map[int]int{}, 0
	for _, receipt := range c.receipts {
		if finals[receipt.Number] > 0 {
			c.t.Fatalf("seed %d: %+v follows the last word on its letter", seed, receipt)
		}
		if receipt.Fate != effect.Kept {
			finals[receipt.Number]++
			totals[string(receipt.Kind)+" "+string(receipt.Fate)]++
		}
		if receipt.Fate == effect.Used {
			used[c.sent[receipt.Number-1].mark]++
		}
		if receipt.Fate == effect.Unused {
			unused++
		}
	}
	warnings := slices.DeleteFunc(slices.Clone(c.records), func(r effect.Record) bool { return !strings.Contains(r.Text, "was not used") })
	if len(finals) != len(c.sent) || len(warnings) != unused || c.Progress().Unused.Count != unused {
		c.t.Fatalf("seed %d: of %d letters %d have a fate; %d are unused, with %d warnings", seed, len(c.sent), len(finals), unused, len(warnings))
	}
	uses := c.uses()
	for _, letter := range c.sent {
		// A stop that comes with an approval keeps the call from beginning.
		withheld := letter.kind == effect.ApprovalLetter && c.IsStopping() && uses(letter.mark) == 0
		if letter.mark != 0 && !withheld && (used[letter.mark] > 1 || uses(letter.mark) != used[letter.mark]) {
			c.t.Fatalf("seed %d: %s was reported as used %d times, and used %d times", seed, letter.data, used[letter.mark], uses(letter.mark))
		}
	}
}
