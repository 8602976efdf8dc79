// Package policy does the arithmetic of limits: money, prices, and the ledger of nested budgets.
package policy

import (
	"math"
	"math/big"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// Money counts trillionths of a dollar, so that the price of one token is a whole number.
type Money int64

const (
	// Dollar is $1.
	Dollar Money = 1e12
	// MaxMoney, about $2 million, is where amounts saturate; a few of them still add up safely.
	MaxMoney Money = math.MaxInt64 / 4
)

// MoneyOf converts Orchard money, or a number of dollars, rounding down.
func MoneyOf(v value.Value) Money { return moneyOfRat(v.Rat()) }

// UnattendedCap gives what may be spent with nobody watching: an agent's max_spend, or $5 if that is null.
func UnattendedCap(maxSpend value.Value) Money {
	if maxSpend.IsNull() {
		return 5 * Dollar
	}
	return MoneyOf(maxSpend)
}

func moneyOfRat(dollars *big.Rat) Money {
	units := new(big.Int).Mul(dollars.Num(), big.NewInt(int64(Dollar)))
	units.Quo(units, dollars.Denom())
	if units.Sign() < 0 {
		return 0
	}
	if !units.IsInt64() {
		return MaxMoney
	}
	return min(Money(units.Int64()), MaxMoney)
}

// Plus adds, saturating at MaxMoney.
func (m Money) Plus(other Money) Money { return min(m+other, MaxMoney) }

// Times multiplies by a count, saturating at MaxMoney.
func (m Money) Times(n int64) Money {
	if n > 0 && m > MaxMoney/Money(n) {
		return MaxMoney
	}
	return m * Money(max(n, 0))
}

// String gives exact dollars with at least two decimals and no sign, such as 0.05.
func (m Money) String() string {
	whole, fraction, _ := strings.Cut(big.NewRat(int64(m), int64(Dollar)).FloatString(12), ".")
	return whole + "." + fraction[:2] + strings.TrimRight(fraction[2:], "0")
}

// MarshalText makes money a decimal string in JSON.
func (m Money) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a decimal number of dollars.
func (m *Money) UnmarshalText(text []byte) error {
	dollars, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return value.Errorf("type", "%q is not an amount of money", text)
	}
	*m = moneyOfRat(dollars)
	return nil
}
