package storetest

import (
	"strconv"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/store"
)

func pages(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	for i, text := range []string{awkward, "", "new"} {
		want := store.Page{Text: text, Fetched: time.UnixMilli(int64(i + 1))}
		ok(t, s.PutPage(ctx, awkward, want))
		got, found, err := s.Page(ctx, awkward)
		expect(t, want)(got, err)
		expect(t, true)(found, nil)
	}
	_, found, err := s.Page(ctx, "another")
	expect(t, false)(found, err)
}

func vectors(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	want, hashes := map[string][]byte{}, []string{"absent"}
	for i := range 600 {
		hash := strconv.Itoa(i)
		want[hash], hashes = []byte{0, 0xff, byte(i)}, append(hashes, hash)
	}
	ok(t, s.PutVectors(ctx, store.Member{}, "m", want))
	ok(t, s.PutVectors(ctx, store.Member{}, "m", map[string][]byte{"0": {1}}))
	expect(t, want)(s.Vectors(ctx, "m", hashes))
	expect(t, map[string][]byte{})(s.Vectors(ctx, "another", hashes))
}
