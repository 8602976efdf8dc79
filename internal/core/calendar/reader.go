package calendar

import (
	"strconv"
	"strings"
	"time"
)

// reader takes the parts of a time from the start of a text. Its methods report whether they found what they read.
type reader struct {
	rest string

	year, month, day             int
	hour, minute, second, millis int
	half                         int // 1 for AM, 2 for PM, or 0
	weekday                      int // 1 for Monday, or 0

	maybeSpan bool // what was read as an offset could be the time of day at which something ends

	isUnix    bool // so an offset beside it changes nothing
	hasOffset bool
	ahead     int64 // of UTC, in milliseconds
}

func (r *reader) follow(pieces []piece) bool {
	for _, p := range pieces {
		if !r.piece(p) {
			return false
		}
	}
	return true
}

func (r *reader) piece(p piece) bool {
	switch p.code {
	case 'Y':
		return r.number(&r.year, 4, 4)
	case 'y':
		return r.shortYear()
	case 'm':
		return r.number(&r.month, 1, 2)
	case 'd', 'e':
		r.spaces()
		return r.number(&r.day, 1, 2)
	case 'H', 'I':
		return r.number(&r.hour, 1, 2)
	case 'M':
		return r.number(&r.minute, 2, 2)
	case 'S':
		return r.number(&r.second, 2, 2)
	case 'L':
		return r.fraction()
	case 'p':
		return r.name(halves, &r.half)
	case 'b', 'B':
		return r.name(months, &r.month)
	case 'a', 'A':
		return r.name(weekdays, &r.weekday)
	case 'z', 'Z':
		return r.offset()
	case 's':
		return r.unixSeconds()
	}
	if p.literal == ' ' {
		r.spaces()
		return true
	}
	var found bool
	r.rest, found = strings.CutPrefix(r.rest, string([]byte{p.literal}))
	return found
}

func (r *reader) spaces() { r.rest = strings.TrimLeft(r.rest, " ") }

func (r *reader) digits(most int) string {
	n := 0
	for n < min(most, len(r.rest)) && r.rest[n] >= '0' && r.rest[n] <= '9' {
		n++
	}
	digits := r.rest[:n]
	r.rest = r.rest[n:]
	return digits
}

func (r *reader) number(to *int, least, most int) bool {
	digits := r.digits(most)
	*to, _ = strconv.Atoi(digits) // none at all is refused below
	return len(digits) >= least
}

// shortYear reads 69 to 99 as 19xx and the others as 20xx, as POSIX does.
func (r *reader) shortYear() bool {
	found := r.number(&r.year, 2, 2)
	r.year += 1900
	if r.year < 1969 {
		r.year += 100
	}
	return found
}

func (r *reader) fraction() bool {
	digits := r.digits(9)
	r.millis, _ = strconv.Atoi((digits + "000")[:3]) // they are digits
	return digits != ""
}

func (r *reader) unixSeconds() bool {
	negative := r.word("-")
	seconds, err := strconv.ParseInt(r.digits(12), 10, 64)
	if negative {
		seconds = -seconds
	}
	clock := time.Unix(seconds, 0).UTC()
	r.year, r.month, r.day = clock.Year(), int(clock.Month()), clock.Day()
	r.hour, r.minute, r.second = clock.Clock()
	r.hasOffset, r.isUnix = true, true
	return err == nil
}

// word reads a word in either case.
func (r *reader) word(word string) bool {
	if len(r.rest) < len(word) || !strings.EqualFold(r.rest[:len(word)], word) {
		return false
	}
	r.rest = r.rest[len(word):]
	return true
}

// name reads one of the names, or three or more of its first letters, and counts from 1.
func (r *reader) name(names []string, to *int) bool {
	for i, name := range names {
		for length := len(name); length >= min(3, len(name)); length-- {
			if r.word(name[:length]) {
				*to = i + 1
				return true
			}
		}
	}
	return false
}

// offset reads Z, UTC, GMT or a number such as +02, -0500, +05:30 or -00:44:30. Names such as CST mean several offsets, and are not read.
func (r *reader) offset() bool {
	r.hasOffset = true
	named := r.word("Z") || r.word("UTC") || r.word("GMT")
	behind := r.word("-")
	if !behind && !r.word("+") {
		return named
	}
	var hours, minutes, seconds int
	if !r.number(&hours, 2, 2) {
		return false
	}
	colon := r.word(":")
	if !r.number(&minutes, 2, 2) && (colon || minutes != 0) {
		return false
	}
	if more := *r; more.word(":") == colon && more.number(&seconds, 2, 2) {
		r.rest = more.rest
	} else {
		seconds = 0
	}
	r.ahead = int64(hours*3600+minutes*60+seconds) * 1000
	if behind {
		r.ahead = -r.ahead
	}
	return hours < 24 && minutes < 60 && seconds < 60
}

// clock gives what has been read as if it were in UTC.
func (r *reader) clock() time.Time {
	hour := r.hour
	if r.half != 0 {
		hour = hour%12 + (r.half-1)*12
	}
	return time.Date(r.year, time.Month(r.month), r.day, hour, r.minute, r.second, r.millis*1e6, time.UTC)
}

func (r *reader) exists() bool {
	clock := r.clock()
	validDate := int(clock.Month()) == r.month && clock.Day() == r.day
	return validDate && r.hour < 24 && r.minute < 60 && r.second < 60 && (r.half == 0 || r.hour >= 1 && r.hour <= 12)
}
