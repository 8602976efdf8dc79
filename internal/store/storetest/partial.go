package storetest

import (
	"testing"
	"time"

	"github.com/orchard/orchard/internal/store"
)

func partials(t *testing.T, open Opener) {
	s, ctx, now := open.must(t), t.Context(), time.Now()
	first, second := store.Partial{Run: "r", Step: 1, Text: "a"}, store.Partial{Run: "r", Step: 2}
	ok(t, s.UpdatePartials(ctx, now, "mine", []store.Partial{second, first, {Run: "other", Step: 1}}, nil))
	expect(t, []store.Partial{first, second})(s.Partials(ctx, now, "r"))
	expect(t, []store.Partial{{Run: "other", Step: 1}, first, second})(s.Partials(ctx, now, "r", "none", "other"))

	first.Offset, first.Text = 7, awkward
	ok(t, s.UpdatePartials(ctx, now, "mine", []store.Partial{first}, []store.Partial{second}))
	expect(t, []store.Partial{first})(open.must(t).Partials(ctx, now, "r"))

	stale := []store.Partial{{Run: "r", Step: 1, Text: "from a worker that was paused"}}
	ok(t, s.UpdatePartials(ctx, now, "another's", stale, stale))
	expect(t, []store.Partial{first})(s.Partials(ctx, now, "r"))

	later := now.Add(2 * store.PartialLife)
	expect(t, []store.Partial(nil))(s.Partials(ctx, later, "r"))
	ok(t, s.UpdatePartials(ctx, later, "mine", nil, nil))
	expect(t, []store.Partial(nil))(s.Partials(ctx, now, "other"))
}
