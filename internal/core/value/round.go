package value

import (
	"math/big"
	"regexp"
	"strings"
)

// MaxDecimals is the most decimals that money has, and that a number is rounded to.
const MaxDecimals = maxScale

// Money makes an amount with at least this many decimals, rounded as a product of money is.
func Money(amount *big.Rat, decimals int) (Value, error) { return moneyFrom(amount, uint8(decimals)) }

// Whole gives the whole part of r as an int.
func Whole(r *big.Rat) (Value, error) {
	whole := new(big.Int).Quo(r.Num(), r.Denom())
	if !whole.IsInt64() {
		return Null, errOverflow
	}
	return Int(whole.Int64()), nil
}

// unitOf gives the worth of the last of this many decimals, which may be negative.
func unitOf(decimals int) *big.Rat {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(decimals, -decimals))), nil)
	unit := new(big.Rat).SetInt(power)
	if decimals > 0 {
		unit.Inv(unit)
	}
	return unit
}

// Floored rounds r down to a number of decimals.
func Floored(r *big.Rat, decimals int) *big.Rat {
	unit := unitOf(decimals)
	units := new(big.Rat).Quo(r, unit)
	units.SetInt(new(big.Int).Div(units.Num(), units.Denom()))
	return units.Mul(units, unit)
}

// Rounded rounds r to a number of decimals, with a half going away from zero.
func Rounded(r *big.Rat, decimals int) *big.Rat {
	half := new(big.Rat).Mul(unitOf(decimals), big.NewRat(1, 2))
	size := Floored(half.Add(half, new(big.Rat).Abs(r)), decimals)
	if r.Sign() < 0 {
		size.Neg(size)
	}
	return size
}

// maxWrittenMoney is longer than any amount, and keeps the patterns below from reading a whole document.
const maxWrittenMoney = 100

var (
	writtenMoney = regexp.MustCompile(`^([-+−(]?) ?(\$|USD|US\$)? ?(-?)([\d.,' ]*\d) ?(\$|USD)? ?([-)]?)$`)
	// The digits before a decimal mark, which may be grouped as in the West or in India.
	pointDigits = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?$`)
	commaDigits = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?$`)
	plainMarks  = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "’", "'")
	groupMarks  = strings.NewReplacer(",", "", ".", "", "'", "", " ", "")
)

// ReadMoney reads an amount as people write it. The decimal mark is ".", "," or "" if it is not known.
func ReadMoney(text, mark string) (Value, error) {
	text = strings.TrimSpace(text)
	refusal := Errorf("type", `%q is not an amount of money, such as "$1,234.50"`, Clip(text, 80))
	if len(text) > maxWrittenMoney {
		return Null, refusal
	}
	found := writtenMoney.FindStringSubmatch(plainMarks.Replace(text))
	if found == nil {
		return Null, refusal
	}
	sign, inDollars := "", found[2]+found[5] != ""
	switch found[1] + found[3] + found[6] {
	case "", "+":
	case "-", "−", "()":
		sign = "-"
	default:
		return Null, refusal
	}
	byPoint, byComma := plainDigits(pointDigits, found[4]), plainDigits(commaDigits, found[4])
	digits := byPoint
	switch {
	case mark == ",", mark == "" && byPoint == "":
		digits = byComma
	case mark == "" && byComma != "" && byComma != byPoint && !inDollars:
		return Null, Errorf("type", `%q could be %s or %s: give decimal: "." or decimal: ","`, text, byPoint, byComma)
	}
	if digits == "" {
		return Null, refusal
	}
	return ParseMoney(sign + digits)
}

// plainDigits gives a number with no grouping and a decimal point, or "" if it is not written in that way.
func plainDigits(way *regexp.Regexp, written string) string {
	found := way.FindStringSubmatch(written)
	if found == nil {
		return ""
	}
	whole := groupMarks.Replace(found[1])
	if whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+found[2], ".")
}
