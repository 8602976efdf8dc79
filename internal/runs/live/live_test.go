package live

import (
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/store"
)

func same[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestBoardWritesOnlyWhatLasts(t *testing.T) {
	var b Board
	check := func(at time.Time, written, ended []store.Partial) {
		t.Helper()
		gotWritten, gotEnded := b.due(at)
		same(t, gotWritten, written...)
		same(t, gotEnded, ended...)
	}
	start := time.Now()
	b.Add("r", 1, "quick")
	b.Add("r", 2, "slow")
	check(start, nil, nil)
	b.End("r", 1)
	later, slow := time.Now().Add(publishEvery), []store.Partial{{Run: "r", Step: 2, Text: "slow"}}
	check(later, slow, nil)
	check(later.Add(publishEvery), nil, nil)
	check(later.Add(refreshEvery), slow, nil)
	b.End("r", 2)
	check(later, nil, []store.Partial{{Run: "r", Step: 2}})
}

func TestBoardKeepsWholeCharactersOfTheEnd(t *testing.T) {
	var b Board
	for range maxPartial {
		b.Add("r", 1, "語")
	}
	if p := b.Partials("r")[0]; len(p.Text) > maxPartial || p.Offset+len(p.Text) != 3*maxPartial || !utf8.ValidString(p.Text) {
		t.Errorf("%d bytes from %d", len(p.Text), p.Offset)
	}
}

func TestViewSettlesText(t *testing.T) {
	replaced := Event{Kind: Replaced, Step: 1}
	text := func(s string) Event { return Event{Kind: Text, Step: 1, Text: s} }
	for _, c := range []struct {
		outcome, reply string
		want           []Event
	}{
		{OK, "half", nil},
		{OK, "half done", []Event{text(" done")}},
		{OK, "another", []Event{replaced, text("another")}},
		{"failed", "half an error", []Event{replaced}},
	} {
		var v View
		v.Apply(Event{Kind: Model, Step: 1, Outcome: Started})
		same(t, v.Extend([]store.Partial{{Step: 1, Text: "ha"}, {Step: 9, Text: "not open"}}), text("ha"))
		same(t, v.Extend([]store.Partial{{Step: 1, Offset: 1, Text: "alf"}}), text("lf"))
		same(t, v.Texts(), text("alf"))
		got := v.Apply(Event{Kind: Model, Step: 1, Outcome: c.outcome, Text: c.reply})
		same(t, got[:len(got)-1], c.want...)
		same(t, v.Texts())
	}
}

func TestLinesNameACallOnce(t *testing.T) {
	for want, e := range map[string]Event{
		"[1] delegate started":         {Step: 1, Kind: "delegate", Name: "delegate", Outcome: Started},
		"[2] model: gen · a.orch:3":    {Step: 2, Kind: Model, Name: "gen", Outcome: Started, Text: "gen · a.orch:3"},
		"[2] model failed: overloaded": {Step: 2, Kind: Model, Name: "gen", Outcome: "failed", Text: "overloaded"},
		"[3] skill cost ok":            {Step: 3, Kind: "skill", Name: "cost", Outcome: OK, Text: "170"},
	} {
		if got := e.Line(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
