package machine

import (
	"math/big"

	"github.com/orchard/orchard/internal/core/value"
)

// numberMethods serve ints, floats and money. A float counts as the decimal that it prints as, so 2.675 rounds to 2.68.
var numberMethods = map[string]method{
	"to_int":   exactly(func(_ methodCall, r *big.Rat) (value.Value, error) { return value.Whole(r) }),
	"to_float": exactly(func(_ methodCall, r *big.Rat) (value.Value, error) { return floatOf(r), nil }),
	"to_money": exactly(numberToMoney),
	"round":    exactly(round),
	"floor":    exactly(func(c methodCall, r *big.Rat) (value.Value, error) { return c.whole(value.Floored(r, 0)) }),
	"ceil":     exactly(ceil),
	"div":      exactly(div),
	"fixed":    exactly(fixed),
	"abs":      abs,
	"min":      nearer(-1),
	"max":      nearer(1),
	"to_json":  toJSON,
}

const centDecimals = 2

func exactly(f func(methodCall, *big.Rat) (value.Value, error)) method {
	return func(m *Machine, c methodCall) (value.Value, error) {
		m.fuel -= 3 * decimalFuel
		return f(c, c.receiver.Rat())
	}
}

func floatOf(r *big.Rat) value.Value {
	f, _ := r.Float64() // the nearest will do
	return value.Float(f)
}

// whole gives a whole amount as an int, or as money if the receiver is.
func (c methodCall) whole(r *big.Rat) (value.Value, error) {
	if c.receiver.Kind() == value.KindMoney {
		return value.Money(r, 0)
	}
	return value.Whole(r)
}

func (c methodCall) digits(least int64) (int, error) {
	digits := c.args[0].Int()
	if digits < least || digits > value.MaxDecimals {
		return 0, value.Errorf("argument", "%s takes from %d to %d digits, not %d", c.name, least, value.MaxDecimals, digits)
	}
	return int(digits), nil
}

func numberToMoney(c methodCall, r *big.Rat) (value.Value, error) {
	if c.receiver.Kind() == value.KindMoney {
		return c.receiver, nil
	}
	return value.Money(r, centDecimals)
}

func round(c methodCall, r *big.Rat) (value.Value, error) {
	digits, err := c.digits(-value.MaxDecimals)
	if err != nil {
		return value.Null, err
	}
	rounded := value.Rounded(r, digits)
	switch kind := c.receiver.Kind(); {
	case kind == value.KindMoney:
		return value.Money(rounded, max(digits, 0))
	case kind == value.KindFloat && !c.args[0].IsNull():
		return floatOf(rounded), nil
	}
	return value.Whole(rounded)
}

func ceil(c methodCall, r *big.Rat) (value.Value, error) {
	negated := value.Floored(r.Neg(r), 0)
	return c.whole(negated.Neg(negated))
}

// div rounds down, so that it agrees with %.
func div(c methodCall, r *big.Rat) (value.Value, error) {
	divisor, isMoney := c.args[0], c.receiver.Kind() == value.KindMoney
	if !divisor.IsNumber() && divisor.Kind() != c.receiver.Kind() {
		return value.Null, value.Mismatch('/', c.receiver, divisor)
	}
	if divisor.Rat().Sign() == 0 {
		return value.Null, value.Errorf("arithmetic", "division by zero")
	}
	r.Quo(r, divisor.Rat())
	if isMoney && divisor.IsNumber() {
		return value.Money(value.Floored(r, centDecimals), centDecimals)
	}
	return value.Whole(value.Floored(r, 0))
}

func fixed(c methodCall, r *big.Rat) (value.Value, error) {
	digits, err := c.digits(0)
	if err != nil {
		return value.Null, err
	}
	rounded, prefix := value.Rounded(r, digits), ""
	if rounded.Sign() < 0 {
		prefix = "-"
	}
	if c.receiver.Kind() == value.KindMoney {
		prefix += "$"
	}
	return value.Str(prefix + rounded.Abs(rounded).FloatString(digits)), nil
}

func abs(_ *Machine, c methodCall) (value.Value, error) {
	if c.receiver.Int() < 0 { // The sign of a float is that of its bits too.
		return value.Negate(c.receiver)
	}
	return c.receiver, nil
}

// nearer gives the method min for a direction of -1, and max for 1.
func nearer(direction int) method {
	return func(m *Machine, c methodCall) (value.Value, error) {
		pair := []value.Value{c.receiver, c.args[0]}
		return m.extreme(direction, pair, pair)
	}
}
