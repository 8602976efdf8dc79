package value

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// ParseJSON reads JSON into plain values, keeping the order of keys. A number
// with no point or exponent that fits 64 bits is an int.
func ParseJSON(data []byte) (Value, error) { return checked(readJSON(data, MaxSize, keepNone)) }

// ParseWritten is ParseJSON whose floats keep their digits, for Written. Storing a value drops them.
func ParseWritten(data []byte) (Value, error) { return checked(readJSON(data, MaxSize, keepWritten)) }

type digits string

func (digits) object() {}

// Written gives a float's digits, if it came from ParseWritten.
func (v Value) Written() (string, bool) {
	written, ok := v.ref.(digits)
	return string(written), ok
}

func checked(v Value, err error) (Value, error) {
	if err != nil {
		return Null, err
	}
	return v, v.Check()
}

// parseJSON reads a stored form, which may be larger than a value.
func parseJSON(data []byte) (Value, error) { return readJSON(data, math.MaxInt, keepWide) }

func readJSON(data []byte, limit int, keep keeping) (Value, error) {
	if !json.Valid(data) {
		return Null, Errorf("type", "not valid JSON: %s", whyNotJSON(data))
	}
	r := jsonReader{data: data, room: limit/ItemSize + 1, keep: keep}
	v := r.value()
	return v, r.err
}

// keeping says which floats keep their digits.
type keeping int

const (
	keepNone keeping = iota
	keepWritten
	keepWide
)

// jsonReader walks JSON that is known to be valid.
type jsonReader struct {
	data []byte
	at   int
	room int // for more values, since short text can make a great many
	err  error

	keep keeping
}

// peek skips white space and separators.
func (r *jsonReader) peek() byte {
	for {
		if c := r.data[r.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
		r.at++
	}
}

func (r *jsonReader) value() Value {
	r.room--
	if r.room < 0 {
		r.err = CheckSize(MaxSize + 1)
		return Null
	}
	switch r.peek() {
	case '"':
		return r.str()
	case '[':
		var items []Value
		for r.at++; r.room >= 0 && r.peek() != ']'; {
			items = append(items, r.value())
		}
		r.at++
		return List(items)
	case '{':
		object := Map()
		for r.at++; r.room >= 0 && r.peek() != '}'; {
			key := r.str().Str()
			object.put(key, r.value())
		}
		r.at++
		return object
	}
	length := bytes.IndexAny(r.data[r.at:], ",]} \t\r\n")
	if length < 0 {
		length = len(r.data) - r.at
	}
	word := string(r.data[r.at : r.at+length])
	r.at += length
	switch word {
	case "null":
		return Null
	case "true", "false":
		return Bool(word == "true")
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return Int(n)
	}
	f, err := strconv.ParseFloat(word, 64)
	if err != nil {
		r.err = Errorf("type", "the number %s is too large", Clip(word, 40))
		return Null
	}
	v := Float(f)
	if r.keep == keepWritten {
		v.ref = digits(word)
	} else if r.keep == keepWide && isWhole(word) {
		v.ref, v.aux = digits(word), wideMark
	}
	return v
}

func (r *jsonReader) str() Value {
	start, escaped := r.at, false
	for r.at++; r.data[r.at] != '"'; r.at++ {
		if r.data[r.at] == '\\' {
			escaped = true
			r.at++
		}
	}
	r.at++
	if !escaped {
		return Str(string(r.data[start+1 : r.at-1]))
	}
	var s string
	if err := json.Unmarshal(r.data[start:r.at], &s); err != nil {
		r.err = err
	}
	return Str(s)
}
