package value

import (
	"encoding/json"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func randomValue(r *rand.Rand, depth int) Value {
	some := func() (items []Value) {
		for range r.IntN(4) * min(depth, 1) {
			items = append(items, randomValue(r, depth-1))
		}
		return items
	}
	texts := []string{"", "é\x00\"\\\n<", "\xff", strings.Repeat("long", 100)}
	fields := func() (entries []Entry) {
		for _, item := range some() {
			entries = append(entries, Entry{Str(texts[r.IntN(4)]).Str(), item})
		}
		return entries
	}
	money, _ := ParseMoney("-$1.50")
	return []func() Value{
		func() Value { return Null }, func() Value { return Bool(true) }, func() Value { return Int(r.Int64()) },
		func() Value { return Float(r.NormFloat64() * 1e18) }, func() Value { return Float(2) }, func() Value { return Str(texts[r.IntN(4)]) },
		func() Value { return money }, func() Value { return Millis(r.Int64N(5) * 500) }, func() Value { return Range(-1, 3) }, func() Value { return Env("KEY") },
		func() Value { return List(some()) }, func() Value { return Map(fields()...) },
		func() Value { return Record("R", fields()...) }, func() Value { return Variant("E", "v", some()) },
	}[r.IntN(14)]()
}

func TestStoredFormKeepsEverything(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		v := randomValue(r, 3)
		stored, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		var read Value
		if err := json.Unmarshal(stored, &read); err != nil {
			t.Fatal(err)
		}
		unpacked, err := Unpack(Pack([]Value{v}))
		if err != nil {
			t.Fatal(err)
		}
		for _, got := range []Value{read, unpacked[0]} {
			if same, err := Equal(v, got); !same || err != nil || got.Kind() != v.Kind() || got.String() != v.String() || got.Size() != v.Size() {
				t.Fatalf("%s came back as %s", stored, got)
			}
		}
	}
}

func TestPackKeepsSharingAndCycles(t *testing.T) {
	cell, big := new(Cell), Str(strings.Repeat("x", 1000))
	cell.Value = Func(&Closure{Cells: []*Cell{cell}})
	packed := Pack([]Value{Box(cell), big, List([]Value{big, big})})
	roots, err := Unpack(packed)
	if err != nil || len(packed) > 1200 || roots[0].Cell().Value.Closure().Cells[0] != roots[0].Cell() {
		t.Errorf("%v: %s", err, packed)
	}
}

func TestIntArithmeticIsExactOrFails(t *testing.T) {
	edges := []int64{0, 1, -1, 2, 3037000500, -3037000500, 1<<63 - 1, -1 << 63}
	for _, a := range edges {
		for _, b := range edges {
			x, y := big.NewInt(a), big.NewInt(b)
			for op, want := range map[byte]*big.Int{'+': new(big.Int).Add(x, y), '-': new(big.Int).Sub(x, y), '*': new(big.Int).Mul(x, y)} {
				if got, _, err := Arith(op, Int(a), Int(b)); (err == nil) != want.IsInt64() || (err == nil && got.Int() != want.Int64()) {
					t.Errorf("%d %c %d = %s, %v", a, op, b, got, err)
				}
			}
		}
	}
}

func TestEscapes(t *testing.T) {
	for _, c := range []struct {
		how        Escape
		text, want string // no want: refused
	}{
		{EscapeShell, "it's $x", `'it'\''s $x'`}, {EscapeShell, "", "''"}, {EscapeShell, "\x00", ""},
		{EscapeQuery, "a b&c=é", "a%20b%26c%3D%C3%A9"}, {EscapePath, "a/b?c#%2e", "a/b%3Fc%23%252e"}, {EscapePath, "a/../b", ""},
		{EscapeHost, "shop:8080", "shop:8080"}, {EscapeHost, "/a b", "/a%20b"}, {EscapeHost, "x@other.test", ""},
	} {
		plain, err := Escaped(Str(c.text), c.how)
		sealed, _ := Escaped(Env("V"), c.how)
		filled, fillErr := Unseal(sealed, func(string) (string, error) { return c.text, nil })
		if plain.Str() != c.want || filled.Str() != c.want || (err == nil) != (c.want != "") || (fillErr == nil) != (err == nil) {
			t.Errorf("%q: got %s, %v and from a secret %s, %v", c.text, plain, err, filled, fillErr)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.5e3, "\u00e9\n", null, true], "map": []}`))
	f.Add([]byte(`[[],[{"cell":[0]}],[{"function":[0,0,{"cell":[0]}]}]]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Unpack(data) // must not panic
		v, err := ParseJSON(data)
		if err != nil {
			return
		}
		text, _ := JSON(v)
		again, err := ParseJSON(text)
		if same, _ := Equal(v, again); err != nil || !same {
			t.Errorf("%s came back as %s: %v", data, again, err)
		}
	})
}
