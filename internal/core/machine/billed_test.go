package machine_test

import (
	"testing"

	"github.com/orchard/orchard/internal/core/policy"
)

func TestACallIsSettledAtWhatWasBilled(t *testing.T) {
	billed := says("a")
	billed.Reply.Tokens.Billed = policy.Dollar / 8
	s := start(t, probe("", `return (gen "one") + (gen "two")`))
	s.expect(script(billed, says("b")), "ab")
	if spend := s.Totals().Usage.Spend.String(); spend != "0.1252" {
		t.Errorf("spent %s", spend)
	}
}
