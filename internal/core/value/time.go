package value

import (
	"math/big"
	"time"
)

// The first and the last millisecond of the years 1 to 9999.
const (
	earliestTime = -62_135_596_800_000
	latestTime   = 253_402_300_799_999
)

// Time makes the moment that lies this many milliseconds after 1970 began in UTC. Int gives them back.
func Time(millis int64) (Value, error) {
	if millis < earliestTime || millis > latestTime {
		return Null, Errorf("arithmetic", "a time must lie in the years 1 to 9999")
	}
	return Value{kind: KindTime, n: millis}, nil
}

func (v Value) timeText() string {
	layout := "2006-01-02T15:04:05.000Z"
	if v.n%1000 == 0 {
		layout = "2006-01-02T15:04:05Z"
	}
	return time.UnixMilli(v.n).UTC().Format(layout)
}

func timeArith(op byte, a, b Value) (Value, error) {
	switch {
	case op == '-' && a.kind == b.kind:
		return Millis(a.n - b.n), nil
	case op == '+' && a.kind == KindDuration, (op == '+' || op == '-') && b.kind == KindDuration:
		moved, err := intArith(op, a.n, b.n)
		if err != nil {
			return Null, err
		}
		return Time(moved.n)
	}
	return Null, Mismatch(op, a, b)
}

// Scales reports whether the operation multiplies or divides a duration.
func Scales(op byte, a, b Value) bool {
	return (op == '*' || op == '/') && (a.kind == KindDuration || b.kind == KindDuration)
}

// scaleDuration rounds to the nearest millisecond.
func scaleDuration(op byte, a, b Value) (Value, error) {
	if op == '*' && a.IsNumber() {
		a, b = b, a
	}
	if op == '/' && a.kind == b.kind {
		return floatArith(op, float64(a.n), float64(b.n))
	}
	if !b.IsNumber() {
		return Null, Mismatch(op, a, b)
	}
	factor := b.Rat()
	if op == '/' {
		if factor.Sign() == 0 {
			return Null, errZero
		}
		factor.Inv(factor)
	}
	millis, err := Whole(Rounded(factor.Mul(factor, big.NewRat(a.n, 1)), 0))
	return Millis(millis.n), err
}
