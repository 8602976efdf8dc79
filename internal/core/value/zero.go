package value

// IsZeroInt reports whether v is the int 0, which is what an empty list of any amounts sums to.
func (v Value) IsZeroInt() bool { return v.kind == KindInt && v.n == 0 }

// ShareUnit gives the int 0 the unit of the money or the duration beside it. Any other pair it leaves as it is.
func ShareUnit(a, b Value) (Value, Value) { return zeroLike(a, b), zeroLike(b, a) }

func zeroLike(v, other Value) Value {
	if !v.IsZeroInt() || other.kind != KindMoney && other.kind != KindDuration {
		return v
	}
	other.n = 0
	return other
}
