package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/tool/workspace"
)

func TestARunsPageSaysWhatItKnowsAndWhatItLacks(t *testing.T) {
	const fourMinutes = 240_000
	paid := []*trace.Node{{Step: 1, Kind: "gen", Name: "gen", Outcome: "ok", MS: 10, Spend: policy.Dollar, OwnSpend: policy.Dollar}}
	wait := []*trace.Node{{Step: 4, Kind: "approval", Name: "a4", Args: "Ship it?", Outcome: "open", MS: fourMinutes, IsEffect: true}}
	for name, c := range map[string]struct {
		trace       trace.Trace
		want, lacks string
	}{
		"a request":    {trace.Trace{Nodes: wait, MS: fourMinutes}, "<b>approval</b> Ship it?", "</b> a4"},
		"a free wait":  {trace.Trace{Nodes: wait, MS: fourMinutes}, `"took">4 min<`, "Over time"},
		"a whole run":  {trace.Trace{Nodes: paid, MS: 20}, `d="M0 100 H50.00 V0.00 H100 V100 Z"`, "being read"},
		"a first look": {trace.Trace{Nodes: paid, Partial: true}, "Earlier ones are being read", "Over time"},
		"an old run":   {trace.Trace{Nodes: paid, Expired: true}, "have expired", "Over time"},
	} {
		p := newRunPage(&service.RunView{Run: &runs.Run{Summary: runs.Summary{State: runs.Waiting}}, Trace: &c.trace})
		p.Rows = rowsOf(c.trace.Nodes, c.trace.MS)
		var page strings.Builder
		if err := pages()["run"].ExecuteTemplate(&page, "run", p); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(page.String(), c.want) || strings.Contains(page.String(), c.lacks) {
			t.Errorf("%s: want %q and no %q in %s", name, c.want, c.lacks, &page)
		}
	}
}

func TestPagesOfStepsLeaveNoneOut(t *testing.T) {
	var nodes, seen []*trace.Node
	for i := range 2*stepsPerPage + 7 {
		nodes = append(nodes, &trace.Node{Step: 3*i + 1})
	}
	_, page := pageOf(nodes, 0)
	if page.Last != len(nodes) || page.Later != 0 {
		t.Errorf("the first page shown is not the newest: %+v", page)
	}
	for from := page.Oldest; from != 0; from = page.Later {
		var shown []*trace.Node
		shown, page = pageOf(nodes, from)
		seen = append(seen, shown...)
	}
	if !slices.Equal(seen, nodes) {
		t.Errorf("the pages have %d of %d steps", len(seen), len(nodes))
	}
}

func TestADiffCountsTheLinesThatItDoesNotShow(t *testing.T) {
	// The removed line looks like a header.
	diff := "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1,1500 @@\n--- a/f\n" + strings.Repeat("+new\n", 1500)
	list := listChanges(service.Changes{Patches: slices.Repeat([]workspace.Patch{{Path: "f", Diff: diff}}, maxChangedFiles+3)})
	file := list.Files[0]
	got := fmt.Sprint(list.MoreFiles, file.Added, file.Removed, len(file.Lines), file.MoreLines, file.Lines[1])
	if want := "3 1500 1 1000 502 {removed --- a/f}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
