package trace

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
)

//go:embed page.html
var pageText string

const maxIndent = 20

// Duration writes milliseconds as briefly as is useful.
func Duration(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return d.String()
}

// Indent is how far a step is set in, which stops growing in deep recursion.
func (n *Node) Indent() int { return min(n.Depth, maxIndent) }

// HTML writes one page, with no script and nothing to fetch, that has a timeline and the spend over time.
func HTML(w io.Writer, title, status string, nodes []*Node) error {
	end := int64(1)
	var total policy.Money
	var calls []*Node
	for _, n := range nodes {
		end = max(end, n.StartMS+n.MS)
		if n.Kind == "gen" || n.Kind == "model" {
			calls, total = append(calls, n), total.Plus(n.Spend)
		}
	}
	percent := func(ms int64) float64 { return float64(ms*10_000/end) / 100 }
	slices.SortFunc(calls, func(a, b *Node) int { return cmp.Compare(a.StartMS+a.MS, b.StartMS+b.MS) })
	var curve strings.Builder
	var spent policy.Money
	for _, n := range calls {
		spent = spent.Plus(n.Spend)
		fmt.Fprintf(&curve, " H%g V%.2f", percent(n.StartMS+n.MS), 100-100*float64(spent)/float64(max(total, 1)))
	}
	page, err := template.New("trace").Funcs(template.FuncMap{"percent": percent, "duration": Duration}).Parse(pageText)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		Title, Status, Curve string
		End                  int64
		Total                policy.Money
		Calls                int
		Nodes                []*Node
	}{title, status, "M0 100" + curve.String() + " H100 V100 Z", end, total, len(calls), nodes})
}
