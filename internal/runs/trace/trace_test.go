package trace

import (
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// askedAt is an execution whose history ends 16 ms after it has made a request, or has carried one on.
func askedAt(moment time.Time) *part {
	p := &part{end: moment.UnixMilli() + 16}
	request := effect.Effect{Step: 4, Approval: &effect.Approval{ID: "a4", Kind: "approve", Summary: "Ship it?"}}
	p.issued(contract.Issue{Now: moment.UnixMilli(), Effects: []effect.Effect{request}})
	return p
}

func TestAWaitLastsUntilItEndsOrUntilNow(t *testing.T) {
	began := time.UnixMilli(1_700_000_000_000)
	answered := askedAt(began.Add(time.Minute))
	answered.resolved(began.Add(3*time.Minute).UnixMilli(), contract.Given{Step: 4, Result: effect.Result{Answer: &effect.Answer{Approve: true}}})
	first := askedAt(began)
	for name, c := range map[string]struct {
		parts []*part
		ended bool
		want  string
	}{
		"open":                      {[]*part{first}, false, "open 4m0s"},
		"open after a rollover":     {[]*part{first, askedAt(began.Add(time.Minute))}, false, "open 4m0s"},
		"answered after a rollover": {[]*part{first, answered}, false, "ok 3m0s"},
		"its run has ended":         {[]*part{first}, true, "canceled 16ms"},
	} {
		wait := join(c.parts, c.ended, began.Add(4*time.Minute)).Nodes[0]
		if got := wait.Outcome + " " + Duration(wait.MS); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
