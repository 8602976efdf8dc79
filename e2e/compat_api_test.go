//go:build unix

package e2e

import (
	"testing"

	"github.com/orchard/orchard/internal/testkit/apicheck"
)

func TestGoAPIIsCompatible(t *testing.T) {
	t.Parallel()
	must(t, noteSources())
	forEachRelease(t, func(t *testing.T, r *pastRelease) {
		old, err := apicheck.Load(r.source(t))
		must(t, err)
		current, err := apicheck.Load("..")
		must(t, err)
		// These two say that they are for this module only. Through them lie the store and all of the machine's effects.
		for _, change := range apicheck.Breaks(old, current, "activities", "workflows") {
			t.Error(change)
		}
	})
}
