package storetest

import (
	"crypto/sha256"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/store"
)

// piecesOf makes the pieces of a tree, which in these tests is their names.
func piecesOf(tree string) (pieces []store.Piece) {
	for name := range strings.FieldsSeq(tree) {
		pieces = append(pieces, store.Piece{Hash: sha256.Sum256([]byte(name)), Data: []byte(name)})
	}
	return pieces
}

func follow(tree string, needed map[store.PieceHash]bool) error {
	for _, piece := range piecesOf(tree) {
		needed[piece.Hash] = true
	}
	return nil
}

func hasPiece(t *testing.T, s *store.Store, name string) bool {
	_, err := s.Pieces(t.Context(), []store.PieceHash{piecesOf(name)[0].Hash})
	return err == nil
}

func erasure(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	const theirs, waiting, other = "@acme:a", "@acme:w", "b"
	hashes := map[string]string{}
	for _, b := range [][3]string{
		{"program", ""}, {"own", theirs}, {"next", theirs, "own"}, {"shared", theirs}, {"shared", other}, {"root", theirs}, {"graft", other, "root"},
		{"file", theirs}, {"expired", "old"},
	} {
		hash, err := d.PutBlob(ctx, store.Blob{Data: []byte(b[0]), Run: b[1], Parent: hashes[b[2]]})
		ok(t, err)
		hashes[b[0]] = hash
	}
	ok(t, d.BeginRun(ctx, d.step(theirs, 0).Owner, "s", hashes["program"]))
	ok(t, d.BeginRun(ctx, d.step(other, 0).Owner, "t", hashes["program"]))
	ok(t, d.commit(d.step(theirs, 2), d.takes(d.step(theirs, 1), d.place(1)), `{"hash":"`+hashes["file"]+`"}`))
	d.takes(d.step(theirs, 3), d.place(1))
	d.waits(d.step(waiting, 1), d.place(2), theirs)
	kept := store.Scope{Memory: "Desk", Session: "t"}
	ok(t, errors.Join(
		d.Remember(ctx, deskScope, "k", "v"), d.Remember(ctx, kept, "k", "v"), d.NoteTenantRun(ctx, theirs), d.NoteTriggerRun(ctx, theirs),
		d.NoteChatAnswer(ctx, store.ChatAnswer{Message: "m", Run: theirs}),
		d.PutVectors(ctx, store.Member{Run: theirs, Session: "s"}, "m", map[string][]byte{"goal": {1}}),
		d.PutVectors(ctx, store.Member{Run: theirs}, "m", map[string][]byte{"knowledge": {2}}),
		d.PutPieces(ctx, piecesOf("template notes"), "template notes", theirs), d.PutPieces(ctx, piecesOf("unfinished"), "", theirs),
		d.PutPieces(ctx, piecesOf("template"), "template", other),
		d.UpdatePartials(ctx, time.Now(), "w", []store.Partial{{Run: theirs, Text: "so far"}}, nil),
	))

	e := store.Erasure{Name: "s", Sessions: []string{"s"}, Runs: []string{theirs, waiting}, Expired: []string{"old"}}
	want := store.Erased{Vectors: 1, Blobs: 6, Bytes: int64(len("own" + "next" + "file" + "expired" + "notes" + "unfinished"))}
	expect(t, want)(d.Measure(ctx, e, follow))
	ok(t, d.Bar(ctx, e))
	cut := errors.New("cut short")
	_, err := d.Erase(ctx, e, func(string, map[store.PieceHash]bool) error { return cut })
	is(t, err, cut)
	expect(t, true)(d.hasMember(store.Member{Run: waiting, Session: "s"}))
	expect(t, store.Erased{Blobs: 2, Bytes: int64(len("notes" + "unfinished"))})(d.Erase(ctx, e, follow))

	for name, hash := range hashes {
		if _, err := d.Blob(ctx, hash); (err == nil) != strings.Contains("program shared root graft", name) {
			t.Errorf("%s: error = %v", name, err)
		}
	}
	left, err := d.Inventory(ctx)
	expect(t, []store.Member{{Run: other, Session: "t"}})(left.Members, err)
	expect(t, []store.Owner{d.step(other, 0).Owner})(left.Owners, nil)
	expect(t, []string{"t"})(left.Sessions, nil)
	expect(t, 1)(len(left.LastWrites), nil)
	expect(t, []bool{true, false, false})([]bool{hasPiece(t, d.Store, "template"), hasPiece(t, d.Store, "notes"), hasPiece(t, d.Store, "unfinished")}, nil)
	expect(t, map[string][]byte{"knowledge": {2}})(d.Vectors(ctx, "m", []string{"goal", "knowledge"}))
	expect(t, []store.Message(nil))(d.Conversation(ctx, deskScope, 9))
	expect(t, []store.Partial(nil))(d.Partials(ctx, time.Now(), theirs))
	expect(t, []store.ChatAnswer(nil))(d.ChatAnswersTo(ctx, theirs))
	expect(t, []contract.Tenant(nil))(d.TenantsWithRun(ctx, "a"))
	expect(t, []store.Fact{{Key: "k", Value: "v"}})(d.Facts(ctx, kept))
	started, _, err := d.TriggerRun(ctx, theirs)
	expect(t, false)(started, err)
	expect(t, int64(0))(d.takes(d.step("next", 1), d.place(3)), nil)
}

func (d desk) hasMember(want store.Member) (bool, error) {
	all, err := d.Inventory(d.Context())
	for _, m := range all.Members {
		if m == want {
			return true, err
		}
	}
	return false, err
}

func bars(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	program, err := d.PutProgram(ctx, []byte("program"))
	ok(t, err)
	late, text := d.step("a", 1), "late"
	e := store.Erasure{Name: "s", Sessions: []string{"s"}, Runs: []string{"a"}, Owners: []store.Owner{late.Owner}}
	ok(t, d.Bar(ctx, e))
	is(t, d.Reopen(ctx, "a"), store.ErrErased)
	_, err = d.Erase(ctx, e, follow)
	ok(t, err)

	sessionIsShut := func() {
		_, err := d.SetFact(ctx, late, deskScope, "k", &text)
		is(t, err, store.ErrErased)
		is(t, d.commit(late, 0, text), store.ErrErased)
		is(t, d.Note(ctx, lastTurn(late, nil, text)), store.ErrErased)
		is(t, d.Join(ctx, late, d.place(1)), store.ErrErased)
		is(t, d.BeginRun(ctx, late.Owner, "s", program), store.ErrErased)
	}
	sessionIsShut()
	blob := store.Blob{Data: []byte(text), Run: "a"}
	_, err = d.PutBlob(ctx, blob)
	is(t, err, store.ErrErased)
	_, err = d.PutBlobs(ctx, []store.Blob{blob})
	is(t, err, store.ErrErased)
	is(t, d.Claim(ctx, "a", []string{program}), store.ErrErased)
	is(t, d.PutPieces(ctx, piecesOf(text), "", "a"), store.ErrErased)
	is(t, d.PutVectors(ctx, store.Member{Run: "a", Session: "s"}, "m", map[string][]byte{"h": {1}}), store.ErrErased)
	ok(t, d.KeepPlace(ctx, late.Owner, d.place(1), time.Now().Add(time.Minute)))
	ok(t, d.UpdatePartials(ctx, time.Now(), "w", []store.Partial{{Run: "a", Text: text}}, nil))
	expect(t, []store.Partial(nil))(d.Partials(ctx, time.Now(), "a"))
	expect(t, store.Inventory{LastWrites: map[string]time.Time{}})(d.Inventory(ctx))

	ok(t, d.BeginRun(ctx, store.Owner{Workflow: "a", FirstRun: "anew"}, "s", program))
	_, err = d.PutBlob(ctx, blob)
	ok(t, err)
	sessionIsShut()
}

func sweptTrees(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	sweeps, err := s.Sweeps(ctx)
	ok(t, err)
	ok(t, s.PutPieces(ctx, piecesOf("first"), "first", "b"))
	ok(t, s.PutPieces(ctx, piecesOf("quick slow"), "", "b"))
	_, err = s.Erase(ctx, store.Erasure{Name: "s"}, func(tree string, needed map[store.PieceHash]bool) error {
		if tree == "first" {
			ok(t, s.PutTree(ctx, nil, "quick", "b", sweeps))
		}
		return follow(tree, needed)
	})
	expect(t, []bool{true, false})([]bool{hasPiece(t, s, "quick"), hasPiece(t, s, "slow")}, err)
	is(t, s.PutTree(ctx, nil, "slow", "b", sweeps), store.ErrSwept)
}
