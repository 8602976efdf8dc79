package lru

import "testing"

func TestBound(t *testing.T) {
	c := New[int](10)
	expect := func(want string) {
		t.Helper()
		got := ""
		for e := c.recency.Front(); e != nil; e = e.Next() {
			got += e.Value.(entry[int]).key
		}
		if got != want || len(c.byKey) != len(want) {
			t.Fatalf("holds %q under %d keys, want %q", got, len(c.byKey), want)
		}
	}
	c.Put("a", 1, 4)
	c.Put("b", 2, 4)
	c.Put("b", 3, 4)
	c.Get("a")
	expect("ab")
	c.Put("c", 4, 4)
	expect("ca")
	if v, ok := c.Take("a"); v != 1 || !ok {
		t.Fatalf("Take = %d, %v", v, ok)
	}
	c.Put("d", 5, 6)
	expect("dc")
	c.Put("e", 6, 99)
	expect("e")
	c.Put("f", 7, 1)
	expect("f")
}
