package nemesis

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const s = time.Second

// story is a log that keeps every promise: two turns of one session, each with one payment.
type story struct {
	Log
	first, second *Run
	session       Session
}

func newStory() *story {
	turn := func(id string, start time.Duration, stamps ...string) *Run {
		return &Run{ID: id, Session: "desk", Calls: []Call{
			{Kind: Note, At: start, Key: id + "-1"},
			{Kind: Budgeted, At: start + 1*s, Tokens: 200},
			{Kind: Budgeted, At: start + 2*s, Tokens: 100},
			{Kind: Clear, At: start + 3*s},
			{Kind: Pay, At: start + 4*s, Order: "0", Key: id + "-2", Worker: 1},
			{Kind: Stamp, At: start + 20*s},
		}, Lives: []Life{{End: End{Status: Completed, At: start + 30*s, Reply: Reply{Stamps: stamps, Paid: []string{"0"}}}}}}
	}
	y := &story{first: turn("a", 0, "a#1"), second: turn("b", 100*s, "a#1", "b#1")}
	y.Log = Log{MaxSpend: 1000, Budget: 300, Runs: []*Run{y.first, y.second}}
	y.session = Session{Stamps: []string{"a#1", "b#1"}, Goals: []string{"a", "b"}, Facts: map[string]string{"a": LateFact, "b": LateFact}}
	return y
}

func (y *story) call(c Call) { y.second.Calls = append(y.second.Calls, c) }

func (y *story) payAgain(at time.Duration) { y.call(Call{Kind: Pay, At: at, Order: "0", Key: "b-2"}) }

func (y *story) payAt(at time.Duration) { y.second.Calls[4].At = at }

// reset gives the second turn another life, from 200 s to 230 s, which ends as its first did.
func (y *story) reset(point time.Duration, answers ...Answer) *Life {
	end := y.second.Lives[0].End
	end.At = 230 * s
	y.second.Lives = append(y.second.Lives, Life{Reset: Span{200 * s, 201 * s}, Point: point, Answers: answers, End: end})
	return &y.second.Lives[1]
}

// endUncommitted has the second turn end in another way, and leave nothing in the session.
func (y *story) endUncommitted(life Life) {
	y.second.Lives = []Life{life}
	y.session.Stamps = []string{"a#1"}
	y.session.Goals = []string{"a"}
}

func TestCheck(t *testing.T) {
	yes, no := Answer{205 * s, "0", true}, Answer{205 * s, "0", false}
	refused := Life{End: End{Status: Failed, At: 130 * s, Kind: "provider", ForLack: true}}
	for _, c := range []struct {
		name   string
		change func(*story)
		want   string // in the only violation, or empty if there is none
	}{
		{"nothing wrong", func(*story) {}, ""},

		{"paid twice", func(y *story) { y.payAgain(105 * s) }, "again at 1m45s, unasked"},
		{"paid again after a yes", func(y *story) { y.reset(0, yes); y.payAgain(206 * s) }, ""},
		{"paid again after a no", func(y *story) { y.reset(0, no); y.payAgain(206 * s) }, "unasked"},
		{"paid again before the yes", func(y *story) { y.reset(0, yes); y.payAgain(204 * s) }, "unasked"},
		{"paid twice for one yes", func(y *story) { y.reset(0, yes); y.payAgain(206 * s); y.payAgain(207 * s) }, "unasked"},
		{"paid again on another order's yes", func(y *story) { y.reset(0, Answer{205 * s, "1", true}); y.payAgain(206 * s) }, "unasked"},
		{"paid after the run moved on", func(y *story) { y.payAt(125 * s) }, "given that attempt up"},
		{"paid after the run ended", func(y *story) { y.reset(0, yes); y.payAgain(240 * s) }, "given that attempt up"},
		{"paused between proof and write", func(y *story) { y.payAt(140 * s); y.Pauses = []WorkerPause{{1, Span{104 * s, 140 * s}}} }, ""},
		{"paused before any proof", func(y *story) { y.payAt(140 * s); y.Pauses = []WorkerPause{{1, Span{102 * s, 140 * s}}} }, "given that attempt up"},
		{"another worker paused", func(y *story) { y.payAt(140 * s); y.Pauses = []WorkerPause{{0, Span{104 * s, 140 * s}}} }, "given that attempt up"},
		{"told of a payment never made", func(y *story) { y.second.Calls[4].Kind = Look }, "never was"},

		{"over max_spend", func(y *story) { y.call(Call{Kind: Unbudgeted, Tokens: 701}) }, "1001 tokens under a max_spend"},
		{"over max_spend after a reset", func(y *story) { y.reset(0); y.call(Call{Kind: Unbudgeted, At: 210 * s, Tokens: 701}) }, "max_spend"},
		{"over the budget", func(y *story) { y.call(Call{Kind: Budgeted, At: 103 * s, Tokens: 1}) }, "301 tokens where 300"},
		{"the budget again after a reset", func(y *story) { y.reset(0); y.call(Call{Kind: Budgeted, At: 210 * s, Tokens: 300}) }, ""},
		{"a reset forgets what the budget had", func(y *story) { y.reset(103 * s); y.call(Call{Kind: Budgeted, At: 210 * s, Tokens: 300}) }, "600 tokens where 400"},

		{"turn lost", func(y *story) { y.session.Stamps = []string{"a#1"} }, "its turn is lost"},
		{"turn doubled", func(y *story) { y.session.Goals = []string{"a", "b", "b"} }, "committed 2 times"},
		{"turns swapped", func(y *story) { slices.Reverse(y.Runs) }, "started after b, but ran before it"},
		{"fact undone", func(y *story) { y.session.Facts["b"] = EarlyFact }, "undone"},
		{"a reset's commit dropped", func(y *story) { y.reset(0).End.Reply.Stamps = []string{"a#1", "b#2"} }, "its commit is lost"},
		{"a reset commits again", func(y *story) {
			y.session.Stamps = []string{"a#1", "b#1", "b#2"}
			y.reset(0).End.Reply.Stamps = y.session.Stamps
		}, ""},
		{"a reset fails loudly", func(y *story) { y.reset(0).End = End{Status: Failed, Kind: "concurrency"} }, ""},

		{"canceled", func(y *story) {
			y.endUncommitted(Life{CancelAsked: true, SaidCanceled: true, End: End{Status: Canceled, At: 130 * s}})
		}, ""},
		{"canceled but committed", func(y *story) {
			y.second.Lives = []Life{{CancelAsked: true, SaidCanceled: true, End: End{Status: Canceled, At: 130 * s}}}
		}, "called canceled, but its turn is committed"},
		{"canceled unasked", func(y *story) { y.endUncommitted(Life{End: End{Status: Canceled, At: 130 * s}}) }, "nobody asked"},
		{"never ends", func(y *story) { y.endUncommitted(Life{}) }, "never ended"},
		{"concurrency without a reset", func(y *story) { y.endUncommitted(Life{End: End{Status: Failed, At: 130 * s, Kind: "concurrency"}}) }, "failed with concurrency"},
		{"refused beside a good worker", func(y *story) { y.endUncommitted(refused); y.Unserved = []Span{{0, 112 * s}} }, "unequal worker"},
		{"refused with no good worker", func(y *story) { y.endUncommitted(refused); y.Unserved = []Span{{110 * s, 129 * s}} }, ""},

		{"retried under its key", func(y *story) { y.call(Call{Kind: Note, Key: "b-1"}) }, ""},
		{"retried under another key", func(y *story) { y.call(Call{Kind: Note, Key: "b-9"}) }, "two keys"},
		{"a key shared", func(y *story) { y.second.Calls[0].Key = "a-1" }, "the key of the note of a"},
		{"no key", func(y *story) { y.second.Calls[0].Key = "" }, "no key"},
	} {
		t.Run(c.name, func(t *testing.T) {
			y := newStory()
			c.change(y)
			y.Sessions = map[string]Session{"desk": y.session}
			found := Check(y.Log)
			if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !strings.Contains(found[0].Text, c.want)) {
				t.Errorf("got %+v, want %q", found, c.want)
			}
		})
	}
}
