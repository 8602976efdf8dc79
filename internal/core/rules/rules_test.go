package rules

import "testing"

// A rule without a version would apply to the runs of release 1, and one from the future to none.
func TestEveryRuleBeginsInALaterVersion(t *testing.T) {
	for rule := Always + 1; rule < ruleCount; rule++ {
		if Version(1).Has(rule) || !Version(Newest).Has(rule) {
			t.Errorf("rule %d begins in version %d", rule, since[rule])
		}
	}
}
