package storetest

import (
	"errors"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/store"
)

func garbage(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	hashes := map[string]string{}
	put := func(name, run, parent string) {
		hash, err := s.PutBlob(ctx, store.Blob{Data: []byte(name), Run: run, Parent: hashes[parent]})
		ok(t, err)
		hashes[name] = hash
	}
	for _, b := range [][3]string{
		{"root", "gone"}, {"branch", "gone", "root"}, {"leaf", "gone", "branch"}, {"graft", "kept", "root"},
		{"shared", "gone"}, {"shared", "kept"}, {"deployed", "gone"}, {"revived", "gone"}, {"program"}, {"unclaimed"}, {"inherited", "forked"},
	} {
		put(b[0], b[1], b[2])
	}
	_, _, err := s.Deploy(ctx, "Desk", []byte("deployed"))
	ok(t, err)
	ok(t, s.BeginRun(ctx, store.Owner{Workflow: "gone", FirstRun: "1"}, "default", hashes["program"]))
	ok(t, s.BeginRun(ctx, store.Owner{Workflow: "kept", FirstRun: "2"}, "default", hashes["shared"]))
	for _, session := range []string{"default", contract.PrivateSession("1"), contract.PrivateSession("2"), contract.PrivateSession("3")} {
		ok(t, s.Remember(ctx, store.Scope{Memory: "Desk", Session: session}, "k", "v"))
	}
	ok(t, s.Inherit(ctx, "forked", "kept"))
	d := desk{t, s, &Runs{}}
	d.takes(d.step("holder", 1), d.place(1))
	d.waits(store.Attempt{Owner: store.Owner{Workflow: "gone", FirstRun: "1"}}, d.place(2), "holder")
	time.Sleep(3 * time.Millisecond)
	before := time.Now()
	put("young", "gone lately", "")

	exists := func(run string) (bool, error) { return run == "kept", nil }
	finds := func(before time.Time, runs, sessions, blobs int) *store.Garbage {
		t.Helper()
		g, err := s.FindGarbage(ctx, before, exists)
		ok(t, err)
		expect(t, []int{runs, sessions, blobs})([]int{g.Runs, g.Sessions, g.Blobs}, nil)
		return g
	}
	doubt := errors.New("no answer")
	_, err = s.FindGarbage(ctx, before, func(string) (bool, error) { return false, doubt })
	is(t, err, doubt)
	finds(before.Add(-time.Hour), 0, 0, 0)
	g := finds(before, 2, 1, 4)
	expect(t, int64(len("branch"+"leaf"+"revived"+"program")))(g.Bytes, nil)
	put("revived", "new", "")
	ok(t, s.Remove(ctx, g))
	for name, hash := range hashes {
		_, err := s.Blob(ctx, hash)
		if removed := errors.Is(err, store.ErrNotFound); removed != (name == "branch" || name == "leaf" || name == "program") {
			t.Errorf("%s: error = %v", name, err)
		}
	}
	expect(t, []string{"default", contract.PrivateSession("2"), contract.PrivateSession("3")})(s.Sessions(ctx, "Desk"))
	finds(before, 0, 0, 0)
	d.isBehind("gone", "")
}
