package value

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Order is Compare for lists too. They are ordered by their first items that differ, and there false comes before true.
func Order(a, b Value) (int, error) {
	if a.kind != KindList || b.kind != KindList {
		return Compare(ShareUnit(a, b))
	}
	for i := range min(a.n, b.n) {
		x, y := a.Items()[i], b.Items()[i]
		if x.kind == KindBool && y.kind == KindBool {
			x, y = Int(x.n), Int(y.n)
		}
		if order, err := Order(x, y); order != 0 || err != nil {
			return order, err
		}
	}
	return cmp.Compare(a.n, b.n), nil
}

// RequireData refuses a value whose text would not tell what it is: one that holds a secret, a function or a future.
func RequireData(v Value, user string) error {
	switch v.kind {
	case KindSecret:
		return SealedError("given to " + user)
	case KindFunc, KindFuture:
		return Errorf("type", "%s cannot take a %s", user, v.kind)
	}
	for _, item := range v.Items() {
		if err := RequireData(item, user); err != nil {
			return err
		}
	}
	return nil
}

// Fingerprint gives a text that is the same for equal values, and differs for others. They must pass RequireData.
func Fingerprint(v Value) (string, error) {
	var p printer
	p.fingerprint(v)
	return string(p.out), CheckSize(len(p.out))
}

func (p *printer) fingerprint(v Value) {
	switch v.kind {
	case KindFloat:
		if f := v.Float(); f == math.Trunc(f) && f >= math.MinInt64 && f < math.MaxInt64 {
			v = Int(int64(f))
		}
		p.json(v)
	case KindMoney:
		p.write("$" + v.Rat().String())
	case KindDuration, KindTime:
		p.write(v.kind.String() + strconv.FormatInt(v.n, 10))
	case KindList, KindVariant:
		if v.kind == KindVariant {
			p.write(v.Tag() + ".")
		}
		p.sequence("[", ",", "]", int(v.n), func(i int) { p.fingerprint(v.Items()[i]) })
	case KindMap, KindRecord:
		// A record's omitted field equals null.
		entries := slices.DeleteFunc(v.Entries(), func(e Entry) bool { return v.kind == KindRecord && e.Value.IsNull() })
		slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
		p.sequence("{", ",", "}", len(entries), func(i int) {
			p.quote(entries[i].Key)
			p.fingerprint(entries[i].Value)
		})
	case KindNull, KindBool, KindInt, KindStr, KindRange:
		p.json(v)
	default:
		stored, _ := v.MarshalJSON() // only a function or a future has no stored form
		p.out = append(p.out, stored...)
	}
}
