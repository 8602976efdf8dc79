package value

import (
	"math/big"
	"strings"
)

// A wide number is a whole number from JSON that does not fit an int, such as an ID of twenty digits.
// It is a float in arithmetic, but is printed, compared, stored and sent on with the digits that it came with.

// wideMark is the aux of such a float, whose ref is its digits.
const wideMark = 1

// ParseExact is ParseJSON whose whole numbers keep their digits, however many they have.
func ParseExact(data []byte) (Value, error) { return checked(readJSON(data, MaxSize, keepWide)) }

// Widen gives what came from ParseWritten the numbers that ParseExact would have made. It changes v's collections in place.
func Widen(v Value) Value {
	if written, ok := v.Written(); ok && isWhole(written) {
		v.aux = wideMark
	}
	items := v.Items()
	for i, item := range items {
		if widened := Widen(item); widened.aux != item.aux {
			items[i] = widened
		}
	}
	return v
}

func isWhole(number string) bool { return !strings.ContainsAny(number, ".eE") }

func (v Value) isWide() bool { return v.kind == KindFloat && v.aux == wideMark }

// numberText gives a float as it prints.
func (v Value) numberText() string {
	if written, _ := v.Written(); v.isWide() {
		return written
	}
	return floatText(v.Float())
}

// compareWide orders two numbers that are the same as floats.
func compareWide(a, b Value) int { return a.exactly().Cmp(b.exactly()) }

func (v Value) exactly() *big.Rat {
	switch {
	case v.isWide():
		exact, _ := new(big.Rat).SetString(v.numberText()) // they are digits
		return exact
	case v.kind == KindFloat:
		return new(big.Rat).SetFloat64(v.Float())
	}
	return v.Rat()
}
