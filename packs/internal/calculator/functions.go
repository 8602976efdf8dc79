package calculator

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
)

// function takes from one argument to its most.
type function struct {
	most  int
	apply func(args []number) (number, error)
}

var constants = map[string]float64{"pi": math.Pi, "e": math.E, "tau": 2 * math.Pi}

var functions = map[string]function{
	"abs":   unary(func(n number) (number, error) { return number{new(big.Rat).Abs(n.Rat), n.rounded}, nil }),
	"floor": unary(func(n number) (number, error) { return cut(n, floor(n.Rat)), nil }),
	"ceil":  unary(ceil),
	"round": {2, round},
	"sqrt":  unary(sqrt),
	"sin":   viaFloat(math.Sin),
	"cos":   viaFloat(math.Cos),
	"tan":   viaFloat(math.Tan),
	"exp":   viaFloat(math.Exp),
	"log":   {2, log},
	"log2":  logTo(2),
	"log10": logTo(10),
	"min":   {math.MaxInt, func(args []number) (number, error) { return slices.MinFunc(args, compare), nil }},
	"max":   {math.MaxInt, func(args []number) (number, error) { return slices.MaxFunc(args, compare), nil }},
}

var (
	constantNames = strings.Join(slices.Sorted(maps.Keys(constants)), " ")
	functionNames = strings.Join(slices.Sorted(maps.Keys(functions)), " ")
)

func compare(a, b number) int { return a.Cmp(b.Rat) }

func unary(f func(number) (number, error)) function {
	return function{1, func(args []number) (number, error) { return f(args[0]) }}
}

func viaFloat(f func(float64) float64) function {
	return unary(func(n number) (number, error) { return approximately(f(n.float())) })
}

// cut gives the whole number that n was cut to, which is exact unless n was too large to have a fraction.
func cut(n number, whole *big.Rat) number {
	return number{whole, n.rounded && math.Abs(n.float()) >= maxWholeFloat}
}

func ceil(n number) (number, error) {
	below := floor(new(big.Rat).Neg(n.Rat))
	return cut(n, below.Neg(below)), nil
}

// round takes a half away from zero.
func round(args []number) (number, error) {
	const maxDigits = 1000
	n, digits := args[0], new(big.Int)
	if len(args) == 2 {
		digits = args[1].Num()
		if !args[1].IsInt() || digits.CmpAbs(big.NewInt(maxDigits)) > 0 {
			return number{}, fmt.Errorf("round takes a whole number of digits, from -%d to %[1]d", maxDigits)
		}
	}
	scale, err := wholePower(number{Rat: big.NewRat(10, 1)}, digits)
	if err != nil {
		return number{}, err
	}
	r := new(big.Rat).Abs(n.Rat)
	r = floor(r.Add(r.Mul(r, scale.Rat), big.NewRat(1, 2)))
	if n.Sign() < 0 {
		r.Neg(r)
	}
	scaled := cut(number{r, n.rounded}, r)
	return arithmetic("/", scaled, scale)
}

func sqrt(n number) (number, error) {
	if n.Sign() < 0 {
		return number{}, errors.New("a negative number has no real square root")
	}
	if root, ok := exactRoot(n, big.NewInt(2)); ok {
		return root, nil
	}
	return nearest(new(big.Float).Sqrt(n.bigFloat()))
}

func logTo(base int64) function {
	return unary(func(n number) (number, error) { return log([]number{n, {Rat: big.NewRat(base, 1)}}) })
}

// log is natural unless it is given a base.
func log(args []number) (number, error) {
	if slices.ContainsFunc(args, func(n number) bool { return n.Sign() <= 0 }) {
		return number{}, errors.New("a logarithm takes numbers above zero")
	}
	n := args[0]
	if len(args) == 1 {
		return approximately(naturalLog(n))
	}
	base := args[1]
	divisor := naturalLog(base)
	if divisor == 0 {
		return number{}, errors.New("a logarithm cannot have the base 1")
	}
	f := naturalLog(n) / divisor
	// The division misses whole answers: it makes log10(1000) a little under 3.
	if whole := math.Round(f); math.Abs(whole)*float64(max(base.bits()-2, 1)) <= float64(n.bits()) {
		exponent := big.NewInt(int64(whole))
		if back, err := wholePower(base, exponent); err == nil && compare(back, n) == 0 {
			return number{new(big.Rat).SetInt(exponent), n.rounded || back.rounded}, nil
		}
	}
	return approximately(f)
}
