package value

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxScale = 18
	// roundingScale is where a product or quotient of money is rounded, unless the amount was finer.
	roundingScale = 6
)

var moneyPattern = regexp.MustCompile(`^(-?)\$?(-?)(\d+)(?:\.(\d+))?$`)

// ParseMoney reads an amount such as $1.50, -$2 or 0.25, keeping its scale.
func ParseMoney(s string) (Value, error) {
	m := moneyPattern.FindStringSubmatch(s)
	if m == nil || m[1]+m[2] == "--" {
		return Null, Errorf("type", "%q is not an amount of money", s)
	}
	units, err := strconv.ParseInt(m[1]+m[2]+m[3]+m[4], 10, 64)
	if err != nil || len(m[4]) > maxScale {
		return Null, Errorf("arithmetic", "an amount of money has at most %d digits", maxScale)
	}
	return Value{kind: KindMoney, n: units, aux: uint8(len(m[4]))}, nil
}

// Rat gives money or a number exactly; a float counts as the decimal it prints as.
func (v Value) Rat() *big.Rat {
	if v.kind == KindFloat {
		r, _ := new(big.Rat).SetString(strconv.FormatFloat(v.Float(), 'g', -1, 64))
		return r
	}
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.aux)), nil)
	return new(big.Rat).SetFrac(big.NewInt(v.n), scale)
}

// moneyFrom writes r with as few decimals as are exact, but no fewer than scale.
func moneyFrom(r *big.Rat, scale uint8) (Value, error) {
	digits, exact := r.FloatPrec()
	if limit := max(int(scale), roundingScale); !exact || digits > limit {
		digits = limit
	}
	return ParseMoney(r.FloatString(max(digits, int(scale))))
}

func (v Value) decimal() string { return v.Rat().FloatString(int(v.aux)) }

func (v Value) moneyText() string {
	if digits, negative := strings.CutPrefix(v.decimal(), "-"); negative {
		return "-$" + digits
	}
	return "$" + v.decimal()
}

var durationUnits = [...]struct {
	suffix string
	millis int64
}{{"ms", 1}, {"s", 1000}, {"m", 60_000}, {"h", 3_600_000}, {"d", 86_400_000}}

// ParseDuration reads an integer joined to ms, s, m, h or d.
func ParseDuration(s string) (Value, error) {
	for unit, u := range durationUnits {
		digits, ok := strings.CutSuffix(s, u.suffix)
		n, err := strconv.ParseInt(digits, 10, 64)
		if !ok || err != nil {
			continue
		}
		millis, ok := multiply(n, u.millis)
		if !ok {
			return Null, Errorf("arithmetic", "the duration %s is too long", s)
		}
		return Value{kind: KindDuration, n: millis, aux: uint8(unit)}, nil
	}
	return Null, Errorf("type", "%q is not a duration such as 30s or 5m", s)
}

// Millis makes a duration that prints in the largest unit that divides it.
func Millis(millis int64) Value {
	unit := len(durationUnits) - 1
	for millis%durationUnits[unit].millis != 0 {
		unit--
	}
	return Value{kind: KindDuration, n: millis, aux: uint8(unit)}
}

func (v Value) durationText() string {
	u := durationUnits[v.aux]
	return strconv.FormatInt(v.n/u.millis, 10) + u.suffix
}
