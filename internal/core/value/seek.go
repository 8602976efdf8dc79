package value

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// markEvery is the distance, in code points, between the offsets that a long text notes unless it is ASCII.
const markEvery = 128

// markedText is such a text.
type markedText struct {
	text  string
	marks marks
}

func (*markedText) object() {}

// marks has the offset of code point markEvery, of twice that, and so on.
type marks []uint32

// reach adds the marks up to a code point, which s must have or end at.
func (m *marks) reach(s string, runes int) {
	for len(*m) < runes/markEvery {
		last := m.before(len(*m) * markEvery)
		*m = append(*m, uint32(last+offsetOf(s[last:], markEvery)))
	}
}

func (m *marks) before(runes int) (offset int) {
	if runes < markEvery {
		return 0
	}
	return int((*m)[runes/markEvery-1])
}

func textOf(s string, runes int) object {
	if runes == len(s) || runes < 2*markEvery {
		return text(s)
	}
	marked := &markedText{text: s, marks: make(marks, 0, runes/markEvery)}
	marked.marks.reach(s, runes)
	return marked
}

// offset finds a code point of a string that is not ASCII.
func (v Value) offset(runes int) int {
	var known *marks
	switch ref := v.ref.(type) {
	case *markedText:
		known = &ref.marks
	case *textBuf: // It belongs to one run, so its marks can be made when they are first needed.
		known = &ref.marks
		known.reach(v.Str(), runes)
	default:
		return offsetOf(v.Str(), runes)
	}
	from := known.before(runes)
	return from + offsetOf(v.Str()[from:], runes%markEvery)
}

// Substring gives the code points of s from start up to end, which must be in range.
func Substring(s Value, start, end int) string {
	all := s.Str()
	if len(all) == s.Len() {
		return all[start:end]
	}
	return all[s.offset(start):s.offset(end)]
}

// offsetOf skips code points of valid UTF-8, eight bytes at a time while it can.
func offsetOf(s string, runes int) (offset int) {
	for ; runes >= 8 && offset+8 <= len(s); offset += 8 {
		word := binary.LittleEndian.Uint64([]byte(s[offset : offset+8]))
		runes -= 8 - bits.OnesCount64(word&^(word<<1)&0x8080808080808080) // bytes 10xxxxxx start none
	}
	for ; offset < len(s); offset++ {
		if utf8.RuneStart(s[offset]) {
			runes--
			if runes < 0 {
				break
			}
		}
	}
	return offset
}
