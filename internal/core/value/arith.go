package value

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

var (
	errOverflow = Errorf("arithmetic", "the result is too large")
	errZero     = Errorf("arithmetic", "division by zero")
)

// Arith applies one of + - * / % and reports how many bytes it had to copy.
func Arith(op byte, a, b Value) (result Value, copied int, err error) {
	switch {
	case a.kind == KindInt && b.kind == KindInt && op != '/':
		result, err = intArith(op, a.n, b.n)
	case a.IsNumber() && b.IsNumber():
		result, err = floatArith(op, a.Float(), b.Float())
	case a.kind == KindMoney || b.kind == KindMoney:
		result, err = moneyArith(op, a, b)
	case a.kind == KindDuration && b.kind == KindDuration && (op == '+' || op == '-'):
		result, err = intArith(op, a.n, b.n)
		result.kind, result.aux = KindDuration, min(a.aux, b.aux)
	case a.kind == KindTime || b.kind == KindTime:
		result, err = timeArith(op, a, b)
	case Scales(op, a, b):
		result, err = scaleDuration(op, a, b)
	case op == '+':
		return join(a, b)
	default:
		err = Mismatch(op, a, b)
	}
	return result, 0, err
}

// Mismatch refuses an operator's operands.
func Mismatch(op byte, a, b Value) error {
	if a.kind == KindSecret || b.kind == KindSecret {
		return SealedError("used with " + string(op))
	}
	return Errorf("type", "cannot apply %c to %s and %s", op, a.TypeName(), b.TypeName())
}

func join(a, b Value) (joined Value, copied int, err error) {
	if a, err = a.AsList(); err != nil {
		return Null, 0, err
	}
	if b, err = b.AsList(); err != nil {
		return Null, 0, err
	}
	if err := CheckSize(a.Size() + b.Size()); err != nil {
		return Null, 0, err
	}
	switch {
	case a.kind == KindStr && b.kind == KindStr:
		joined, copied = joinStrs(a, b)
	case a.kind == KindList && b.kind == KindList:
		joined, copied = Append(a, b.Items()...)
		copied *= ItemSize
	case a.IsText() && b.IsText():
		joined = FromParts(slices.Concat(a.Parts(), b.Parts()))
		copied = joined.Size()
	default:
		err = Mismatch('+', a, b)
	}
	return joined, copied, err
}

func multiply(a, b int64) (int64, bool) {
	product := a * b
	return product, a == 0 || (product/a == b && (a != -1 || b != math.MinInt64))
}

func intArith(op byte, a, b int64) (Value, error) {
	var n int64
	ok := true
	switch op {
	case '+':
		n = a + b
		ok = (n > a) == (b > 0)
	case '-':
		n = a - b
		ok = (n < a) == (b > 0)
	case '*':
		n, ok = multiply(a, b)
	case '%':
		if b == 0 {
			return Null, errZero
		}
		n = a % b
		if n != 0 && (n < 0) != (b < 0) {
			n += b
		}
	}
	if !ok {
		return Null, errOverflow
	}
	return Int(n), nil
}

func floatArith(op byte, a, b float64) (Value, error) {
	if b == 0 && (op == '/' || op == '%') {
		return Null, errZero
	}
	var f float64
	switch op {
	case '+':
		f = a + b
	case '-':
		f = a - b
	case '*':
		f = a * b
	case '/':
		f = a / b
	case '%':
		f = math.Mod(a, b)
		if f == 0 {
			f = math.Copysign(0, b)
		} else if (f < 0) != (b < 0) {
			f += b
		}
	}
	if math.IsInf(f, 0) {
		return Null, errOverflow
	}
	return Float(f), nil
}

func moneyArith(op byte, a, b Value) (Value, error) {
	both, r := a.kind == b.kind, new(big.Rat)
	switch {
	case both && op == '+':
		r.Add(a.Rat(), b.Rat())
	case both && op == '-':
		r.Sub(a.Rat(), b.Rat())
	case op == '*' && (a.IsNumber() || b.IsNumber()):
		r.Mul(a.Rat(), b.Rat())
	case op == '/' && (both || b.IsNumber()):
		if b.Rat().Sign() == 0 {
			return Null, errZero
		}
		r.Quo(a.Rat(), b.Rat())
		if both {
			ratio, _ := r.Float64()
			return Float(ratio), nil
		}
	default:
		return Null, Mismatch(op, a, b)
	}
	return moneyFrom(r, max(a.aux, b.aux))
}

// Negate gives -v.
func Negate(v Value) (Value, error) {
	switch v.kind {
	case KindFloat:
		return Float(-v.Float()), nil
	case KindInt, KindMoney, KindDuration:
		if v.n == math.MinInt64 {
			return Null, errOverflow
		}
		v.n = -v.n
		return v, nil
	}
	return Null, Errorf("type", "cannot negate %s", v.TypeName())
}

// Compare orders two numbers, strings, amounts of money, durations or times.
func Compare(a, b Value) (int, error) {
	switch {
	case a.kind == b.kind && (a.kind == KindInt || a.kind == KindDuration || a.kind == KindTime):
		return cmp.Compare(a.n, b.n), nil
	case a.IsNumber() && b.IsNumber():
		return compareNumbers(a, b), nil
	case a.kind == KindStr && b.kind == KindStr:
		return strings.Compare(a.Str(), b.Str()), nil
	case a.kind == KindMoney && b.kind == KindMoney:
		return a.Rat().Cmp(b.Rat()), nil
	case a.kind == KindSecret || b.kind == KindSecret:
		return 0, SealedError("ordered")
	}
	return 0, Errorf("type", "cannot order %s and %s", a.TypeName(), b.TypeName())
}

func compareNumbers(a, b Value) int {
	order := cmp.Compare(a.Float(), b.Float())
	if order == 0 && (a.isWide() || b.isWide()) {
		return compareWide(a, b)
	}
	if order != 0 || a.kind == b.kind {
		return order
	}
	// A large int may have been rounded on its way to a float.
	if a.kind == KindInt {
		return new(big.Float).SetInt64(a.n).Cmp(big.NewFloat(b.Float()))
	}
	return -compareNumbers(b, a)
}

// Equal compares structurally. It fails when the answer depends on a secret's text.
func Equal(a, b Value) (bool, error) {
	switch {
	case a.IsNumber() && b.IsNumber(), a.kind == KindMoney && b.kind == KindMoney:
		order, err := Compare(a, b)
		return order == 0, err
	case a.kind == KindStr && b.kind == KindStr:
		return a.Str() == b.Str(), nil
	case a.IsText() && b.IsText():
		if slices.Equal(a.Parts(), b.Parts()) {
			return true, nil
		}
		return false, SealedError("compared inside a collection or a match")
	case a.HasFields() && b.HasFields():
		return equalFields(a, b)
	case a.kind == KindRange && b.kind == KindRange:
		return a.Len() == b.Len() && (a.Len() == 0 || a.n == b.n), nil
	case a.kind == KindRange && b.kind == KindList:
		return Equal(b, a)
	case a.kind == KindList && b.kind == KindRange && a.Len() == b.Len():
		list, _ := b.AsList() // no longer than a list that exists
		return equalItems(a, list)
	case a.kind != b.kind:
		return false, nil
	case a.kind == KindVariant:
		if a.Tag() != b.Tag() || (a.Name() != b.Name() && a.Name() != "" && b.Name() != "") {
			return false, nil
		}
		return equalItems(a, b)
	case a.kind == KindList:
		return equalItems(a, b)
	case a.kind == KindFunc:
		return a.Closure().Func == b.Closure().Func && slices.Equal(a.Closure().Cells, b.Closure().Cells), nil
	}
	return a.n == b.n, nil
}

func equalItems(a, b Value) (bool, error) {
	if a.n != b.n {
		return false, nil
	}
	others := b.Items()
	for i, item := range a.Items() {
		if same, err := Equal(item, others[i]); !same {
			return false, err
		}
	}
	return true, nil
}

// equalFields lets an omitted field of a record equal null, as it reads.
func equalFields(a, b Value) (bool, error) {
	records := a.kind == KindRecord && b.kind == KindRecord
	if !records && a.Len() != b.Len() {
		return false, nil
	}
	values := a.Items()
	for i, key := range a.Keys() {
		other, found := b.Lookup(key)
		if same, err := Equal(values[i], other); !same || (!found && !records) {
			return false, err
		}
	}
	for i, key := range b.Keys() {
		if _, found := a.Lookup(key); !found && !b.Items()[i].IsNull() {
			return false, nil
		}
	}
	return true, nil
}
