package resident

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

type thing struct{ closes atomic.Int32 }

func (t *thing) Close() error {
	t.closes.Add(1)
	return nil
}

func TestOneResidentServesARunUntilItIsDroppedOrReleased(t *testing.T) {
	table, run := NewTable(), Run{"id", "first"}
	var opened atomic.Int32
	get := func(s *Set) *thing {
		got, _ := Get(t.Context(), s, "a", func() (*thing, error) { opened.Add(1); return new(thing), nil })
		return got
	}
	set, broken := table.Of(run), errors.New("broken")
	if _, err := Get(t.Context(), set, "a", func() (*thing, error) { return nil, broken }); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { get(table.Of(run)) })
	}
	callers.Wait()
	first := get(set)
	if opened.Load() != 1 {
		t.Fatalf("it was opened %d times", opened.Load())
	}

	set.Drop("a", first)
	second := get(set)
	set.Drop("a", first)
	if second == first || first.closes.Load() != 1 || second.closes.Load() != 0 {
		t.Fatal("a drop should close the broken one, once, and no other")
	}

	other := get(table.Of(Run{"id", "second"}))
	table.Release(run)
	if second.closes.Load() != 1 || other.closes.Load() != 0 || len(table.Runs()) != 1 || get(set) != nil {
		t.Fatal("a release should close its own run's residents, and allow no more")
	}
}
