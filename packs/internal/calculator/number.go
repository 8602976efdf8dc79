package calculator

import (
	"errors"
	"math"
	"math/big"
)

const (
	// maxBits is the size of the largest fraction that is kept exact.
	maxBits = 1 << 16
	// maxWholeFloat is where floats stop holding every whole number.
	maxWholeFloat = 1 << 53
	// precision leaves a float's worth of bits after the 64 squarings of the largest power.
	precision = 192
)

var (
	errTooLarge = errors.New("a number in the calculation is too large")
	errByZero   = errors.New("division by zero")
)

// number is never changed once made.
type number struct {
	*big.Rat
	rounded bool // it is only the nearest float
}

func (n number) bits() int { return n.Num().BitLen() + n.Denom().BitLen() }

func (n number) float() float64 {
	f, _ := n.Float64()
	return f
}

func (n number) bigFloat() *big.Float { return new(big.Float).SetPrec(precision).SetRat(n.Rat) }

func approximately(f float64) (number, error) {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return number{}, errTooLarge
	}
	return number{new(big.Rat).SetFloat64(f), true}, nil
}

func nearest(f *big.Float) (number, error) {
	rounded, _ := f.Float64()
	return approximately(rounded)
}

// floor relies on Div being Euclidean, and a denominator positive.
func floor(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom()))
}

func arithmetic(operator string, a, b number) (number, error) {
	r := new(big.Rat)
	switch {
	case operator == "+":
		r.Add(a.Rat, b.Rat)
	case operator == "-":
		r.Sub(a.Rat, b.Rat)
	case operator == "*":
		r.Mul(a.Rat, b.Rat)
	case b.Sign() == 0:
		return number{}, errByZero
	case operator == "/":
		r.Quo(a.Rat, b.Rat)
	case operator == "//":
		r = floor(r.Quo(a.Rat, b.Rat))
	case operator == "%":
		r.Sub(a.Rat, r.Mul(b.Rat, floor(r.Quo(a.Rat, b.Rat))))
	}
	return number{r, a.rounded || b.rounded}, nil
}

func power(base, exponent number) (number, error) {
	if base.Sign() == 0 && exponent.Sign() < 0 {
		return number{}, errByZero
	}
	if exponent.IsInt() {
		n, err := wholePower(base, exponent.Num())
		n.rounded = n.rounded || exponent.rounded
		return n, err
	}
	if base.Sign() < 0 {
		return number{}, errors.New("a negative number has no real fractional power")
	}
	if root, ok := exactRoot(base, exponent.Denom()); ok && !exponent.rounded {
		return wholePower(root, exponent.Num())
	}
	if f := base.float(); base.Sign() == 0 || isNormal(f) {
		return approximately(math.Pow(f, exponent.float()))
	}
	return approximately(math.Exp(naturalLog(base) * exponent.float()))
}

func isNormal(f float64) bool { return f >= 0x1p-1022 && f <= math.MaxFloat64 }

func wholePower(base number, exponent *big.Int) (number, error) {
	if exponent.Sign() < 0 {
		base = number{new(big.Rat).Inv(base.Rat), base.rounded}
	}
	times := new(big.Int).Abs(exponent)
	if base.IsInt() && base.Num().BitLen() <= 1 && times.Sign() > 0 {
		times.SetInt64(2 - int64(times.Bit(0))) // for 0, 1 and -1 only the parity matters
	}
	if !times.IsUint64() {
		return number{}, errTooLarge
	}
	// The 2 is the leading bit of each part, which does not grow.
	if !base.rounded && times.Uint64() <= uint64(maxBits/max(base.bits()-2, 1)) {
		top, bottom := new(big.Int).Exp(base.Num(), times, nil), new(big.Int).Exp(base.Denom(), times, nil)
		return number{Rat: new(big.Rat).SetFrac(top, bottom)}, nil
	}
	result, square := big.NewFloat(1).SetPrec(precision), base.bigFloat()
	for bit := range times.BitLen() {
		if times.Bit(bit) == 1 {
			result.Mul(result, square)
		}
		square.Mul(square, square)
	}
	return nearest(result)
}

// exactRoot finds the root of a number that is not negative, if it is rational.
// Apart from square roots, it finds only those whose parts a float can hold.
func exactRoot(n number, degree *big.Int) (number, bool) {
	if n.rounded || degree.BitLen() > 10 {
		return number{}, false
	}
	var roots [2]*big.Int
	for i, part := range []*big.Int{n.Num(), n.Denom()} {
		if degree.Int64() == 2 {
			roots[i] = new(big.Int).Sqrt(part)
		} else if f, _ := part.Float64(); !math.IsInf(f, 0) {
			roots[i], _ = big.NewFloat(math.Round(math.Pow(f, 1/float64(degree.Int64())))).Int(nil)
		}
		if roots[i] == nil || new(big.Int).Exp(roots[i], degree, nil).Cmp(part) != 0 {
			return number{}, false
		}
	}
	return number{Rat: new(big.Rat).SetFrac(roots[0], roots[1])}, true
}

// naturalLog takes a positive number, which may be past the range of a float or closer to 1 than one can show.
func naturalLog(n number) float64 {
	f := n.float()
	if math.Abs(f-1) < 0.25 {
		return math.Log1p(number{Rat: new(big.Rat).Sub(n.Rat, big.NewRat(1, 1))}.float())
	}
	if isNormal(f) {
		return math.Log(f)
	}
	mantissa := new(big.Float)
	exponent := n.bigFloat().MantExp(mantissa)
	f, _ = mantissa.Float64()
	return math.Log(f) + float64(exponent)*math.Ln2
}
