// Package value holds Orchard's runtime values and the operations on them.
//
// Values behave as if immutable. Lists and strings share a buffer while they
// grow at its end, and a collection that only one variable can reach is
// updated in place; neither can be observed by a program.
package value

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Kind tells what a Value holds.
type Kind uint8

// The kinds. Cell is never seen by a program: it boxes a captured variable.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindFloat
	KindStr
	KindMoney
	KindDuration
	KindTime
	KindList
	KindMap
	KindRecord
	KindVariant
	KindRange
	KindFunc
	KindFuture
	KindSecret
	KindCell
)

var kindNames = [...]string{"null", "bool", "int", "float", "str", "money", "duration", "time", "list", "map",
	"record", "variant", "range", "function", "future", "secret", "cell"}

func (k Kind) String() string { return kindNames[k] }

// Limits on one value. Size counts text in bytes and ItemSize for each item.
const (
	MaxSize  = 64 << 20
	MaxDepth = 2000
	ItemSize = 32
)

// Value is any Orchard value. The zero Value is null.
type Value struct {
	kind  Kind
	aux   uint8  // money's scale, a duration's unit, wideMark or contentMark
	depth uint16 // an upper bound on nesting
	size  uint32 // bytes, counting shared parts each time they appear
	n     int64  // the scalar, a list's length, or a string's code points
	ref   object
}

type object interface{ object() }

type (
	text    string
	textBuf struct {
		bytes []byte
		marks marks
	}
	rangeEnd int64
)

// Closure is a function with the variables it captured.
type Closure struct {
	Func  int
	Home  int // the activation that a return inside a lambda leaves
	Cells []*Cell
}

// Cell is a variable that lambdas share.
type Cell struct{ Value Value }

func (text) object()     {}
func (*textBuf) object() {}
func (rangeEnd) object() {}
func (*Closure) object() {}
func (*Cell) object()    {}

// Error is a failure that a program can catch, with its Orchard kind.
type Error struct{ Kind, Message string }

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error of the given kind.
func Errorf(kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Null is the null value.
var Null Value

// Bool makes a bool.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, n: 1}
	}
	return Value{kind: KindBool}
}

// Int makes an int.
func Int(n int64) Value { return Value{kind: KindInt, n: n} }

// Float makes a float, which must be finite.
func Float(f float64) Value { return Value{kind: KindFloat, n: int64(math.Float64bits(f))} }

// Str makes a string. Invalid UTF-8 becomes U+FFFD, so that a value is the
// same before and after it has been stored as JSON.
func Str(s string) Value {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	runes := utf8.RuneCountInString(s)
	return Value{kind: KindStr, size: clampSize(len(s)), n: int64(runes), ref: textOf(s, runes)}
}

// Range makes the integers from lo up to, but not including, hi.
func Range(lo, hi int64) Value {
	return Value{kind: KindRange, n: lo, ref: rangeEnd(max(lo, hi))}
}

// Func makes a function value.
func Func(c *Closure) Value { return Value{kind: KindFunc, ref: c} }

// Future refers to a task by its number.
func Future(task int) Value { return Value{kind: KindFuture, n: int64(task)} }

// Box wraps a cell so that it can sit in a slot.
func Box(c *Cell) Value { return Value{kind: KindCell, ref: c} }

// Kind tells what v holds.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.kind == KindNull }

// IsNumber reports whether v is an int or a float.
func (v Value) IsNumber() bool { return v.kind == KindInt || v.kind == KindFloat }

// HasFields reports whether v is a map or a record.
func (v Value) HasFields() bool { return v.kind == KindMap || v.kind == KindRecord }

// Int gives an int, a future's task, or the milliseconds of a duration or a time.
func (v Value) Int() int64 { return v.n }

// Float gives a number as a float.
func (v Value) Float() float64 {
	if v.kind == KindInt {
		return float64(v.n)
	}
	return math.Float64frombits(uint64(v.n))
}

// Str gives a string's text, and "" for any other kind.
func (v Value) Str() string {
	switch ref := v.ref.(type) {
	case text:
		return string(ref)
	case *markedText:
		return ref.text
	case *textBuf:
		// The first size bytes of a buffer never change.
		return unsafe.String(unsafe.SliceData(ref.bytes), int(v.size))
	}
	return ""
}

// Bounds gives a range's first integer and the one past its last.
func (v Value) Bounds() (lo, hi int64) { return v.n, int64(v.ref.(rangeEnd)) }

// Closure gives a function's closure.
func (v Value) Closure() *Closure { return v.ref.(*Closure) }

// Cell gives a boxed cell.
func (v Value) Cell() *Cell { return v.ref.(*Cell) }

// Size is v's weight in bytes, as MaxSize counts it.
func (v Value) Size() int { return int(v.size) }

// Len counts a string's code points or a collection's items.
func (v Value) Len() int {
	switch v.kind {
	case KindStr, KindList:
		return int(v.n)
	case KindMap, KindRecord:
		d := v.ref.(*dict)
		return len(d.keys) - d.gaps
	case KindRange:
		lo, hi := v.Bounds()
		return int(min(uint64(hi-lo), math.MaxInt))
	}
	return 0
}

// TypeName names v's type for a message.
func (v Value) TypeName() string {
	if (v.kind == KindRecord || v.kind == KindVariant) && v.Name() != "" {
		return v.Name()
	}
	return v.kind.String()
}

// Truthy reports whether v counts as true.
func (v Value) Truthy() bool {
	switch v.kind {
	case KindNull:
		return false
	case KindBool, KindInt:
		return v.n != 0
	case KindFloat:
		return v.Float() != 0
	case KindStr, KindList, KindMap, KindRange:
		return v.Len() > 0
	}
	return true
}

// Check reports a value that is past a limit.
func (v Value) Check() error {
	if v.depth > MaxDepth {
		return Errorf("runtime", "a value may nest at most %d deep", MaxDepth)
	}
	return CheckSize(int(v.size))
}

// CheckSize reports whether a value of this many bytes may be made.
func CheckSize(bytes int) error {
	if bytes > MaxSize {
		return Errorf("runtime", "a value may hold at most %d MiB", MaxSize>>20)
	}
	return nil
}

func clampSize(n int) uint32 { return uint32(min(n, math.MaxInt32)) }
