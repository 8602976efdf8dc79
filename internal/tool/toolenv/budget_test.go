package toolenv

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

func take(t *testing.T, l *Lease, size int64) *Lease {
	t.Helper()
	if err := l.Take(t.Context(), size); err != nil {
		t.Fatal(err)
	}
	return l
}

// In a bubble, a wait that nothing can end fails the test.
func TestBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget()
		first, second := take(t, budget.Lease(), budgetBytes/2), take(t, budget.Lease(), budgetBytes/2)
		third, got := budget.Lease(), make(chan error, 1)
		go func() { got <- third.Take(t.Context(), 10*budgetBytes) }()
		synctest.Wait()

		take(t, budget.Lease(), Small)
		take(t, first, budgetBytes)
		take(t, nil, budgetBytes)
		first.Release()
		first.Release()
		synctest.Wait()
		if len(got) > 0 {
			t.Fatal("a call got room that another holds")
		}
		second.Release()
		if err := <-got; err != nil {
			t.Fatal(err)
		}

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := budget.Lease().Take(ended, Small+1); !errors.Is(err, context.Canceled) {
			t.Errorf("a wait that was canceled gave %v", err)
		}
		third.Release()
		take(t, third, budgetBytes) // by a tool that outlived its activity
		take(t, budget.Lease(), budgetBytes)
	})
}

func TestSpool(t *testing.T) {
	folder := t.TempDir()
	for name, c := range map[string]struct {
		folder                     string
		size, heldFirst, heldAfter int
	}{
		"small":     {folder, Small, 0, 0},
		"large":     {folder, 3 * Small, 0, 3 * Small},
		"no folder": {filepath.Join(folder, "missing"), 3 * Small, MaxResult, MaxResult},
	} {
		t.Setenv("TMPDIR", c.folder)
		t.Setenv("TMP", c.folder)
		lease := NewBudget().Lease()
		spool := NewSpool(With(t.Context(), Env{Room: lease}))
		piece := []byte("0123456789abcdef")
		for spool.Len() < c.size {
			if _, err := spool.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		heldFirst := lease.held
		got, err := spool.Bytes()
		spool.Close()
		if !bytes.Equal(got, bytes.Repeat(piece, c.size/len(piece))) || heldFirst != int64(c.heldFirst) || lease.held != int64(c.heldAfter) {
			t.Errorf("%s: %d bytes, %v; it held %d, and then %d", name, len(got), err, heldFirst, lease.held)
		}
	}
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}
