package term

import (
	"slices"
	"strings"
	"testing"
)

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRowsKeepCallsApartAndWithinTheScreen(t *testing.T) {
	panes := []Pane{{"[0] gen", "old\n日本語です"}, {"[1] gen", "a\x1b"}}
	same(t, Rows(panes, 9, 6), "[0] gen", "  日本語", "  です", "[1] gen", `  a\u001b`)
	for height := -1; height < 8; height++ {
		if rows := Rows(panes, 0, height); len(rows) > max(height, 0) {
			t.Errorf("%d rows in a height of %d", len(rows), height)
		}
	}
	same(t, []string{Fit("日本\n語です", 7)}, "日本 …")
}

func TestWritingErasesTheRows(t *testing.T) {
	var out strings.Builder
	s := NewScreen(&out, false)
	s.Draw([]string{"row"}, "status")
	if _, err := s.Write([]byte("line\a\n")); err != nil {
		t.Fatal(err)
	}
	s.Erase()
	same(t, []string{out.String()}, eraseBelow+wrapOff+"row\r\nstatus"+wrapOn+"\r\x1b[1A"+eraseBelow+`line\u0007`+"\n")
}
