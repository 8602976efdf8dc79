package calendar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/value"
)

// MaxFormat is the most bytes that a format, or the text of a time, may have.
const MaxFormat = 1000

// piece is a code of a format, such as %d, or one byte that stands for itself.
type piece struct {
	code     byte // 0 for a literal
	literal  byte
	unpadded bool
}

const codes = "YymdeHIMSLpbBaAjuVGzZs"

var shorthands = map[byte]string{'F': "%Y-%m-%d", 'T': "%H:%M:%S"}

func piecesOf(format string) (pieces []piece, err error) {
	if len(format) > MaxFormat {
		return nil, value.Errorf("argument", "a format may have at most %d bytes", MaxFormat)
	}
	if !strings.Contains(format, "%") {
		return nil, value.Errorf("argument", `the format %q has no code in it: write one such as "%%Y-%%m-%%d %%H:%%M"`, value.Clip(format, 80))
	}
	for rest := format; rest != ""; rest = rest[1:] {
		if rest[0] != '%' {
			pieces = append(pieces, piece{literal: rest[0]})
			continue
		}
		var unpadded bool
		rest, unpadded = strings.CutPrefix(rest[1:], "-")
		switch {
		case rest == "":
			return nil, value.Errorf("argument", "the format ends in %%: write %%%% for a percent sign")
		case rest[0] == '%':
			pieces = append(pieces, piece{literal: '%'})
		case shorthands[rest[0]] != "":
			longhand, _ := piecesOf(shorthands[rest[0]]) // they are valid
			pieces = append(pieces, longhand...)
		case strings.IndexByte(codes, rest[0]) >= 0:
			pieces = append(pieces, piece{code: rest[0], unpadded: unpadded})
		default:
			return nil, value.Errorf("argument", "a format has no code %%%.1s: the codes are the letters %sFT", rest, codes)
		}
	}
	return pieces, nil
}

// Format writes a moment as the zone's clocks show it. With no format it writes ISO 8601.
func Format(moment int64, format string, zone Zone) (string, error) {
	period, err := zone(moment)
	if err != nil {
		return "", err
	}
	if format == "" {
		format = isoFormat(moment, period)
	}
	pieces, err := piecesOf(format)
	var out []byte
	for _, p := range pieces {
		if p.code == 0 {
			out = append(out, p.literal)
		} else {
			out = append(out, p.write(moment, period)...)
		}
	}
	return string(out), err
}

func isoFormat(moment int64, period Period) string {
	format := "%FT%T"
	if moment%1000 != 0 {
		format += ".%L"
	}
	if period.Offset == 0 {
		return format + "Z"
	}
	return format + offsetText(period.Offset, ":")
}

func (p piece) write(moment int64, period Period) string {
	clock := period.Clock(moment)
	switch p.code {
	case 'p':
		return halves[clock.Hour()/12]
	case 'B':
		return months[clock.Month()-1]
	case 'b':
		return months[clock.Month()-1][:3]
	case 'A':
		return weekdays[Weekday(clock)-1]
	case 'a':
		return weekdays[Weekday(clock)-1][:3]
	case 'z':
		return offsetText(period.Offset, "")
	case 'Z':
		return period.Name
	case 's':
		return strconv.FormatInt(time.UnixMilli(moment).Unix(), 10)
	}
	number, width := numberOf(p.code, clock)
	switch {
	case p.unpadded:
		return strconv.Itoa(number)
	case p.code == 'e':
		return fmt.Sprintf("%2d", number)
	}
	return fmt.Sprintf("%0*d", width, number)
}

func numberOf(code byte, clock time.Time) (number, width int) {
	weekYear, week := clock.ISOWeek()
	switch code {
	case 'Y':
		return clock.Year(), 4
	case 'y':
		return clock.Year() % 100, 2
	case 'm':
		return int(clock.Month()), 2
	case 'd', 'e':
		return clock.Day(), 2
	case 'H':
		return clock.Hour(), 2
	case 'I':
		return (clock.Hour()+11)%12 + 1, 2
	case 'M':
		return clock.Minute(), 2
	case 'S':
		return clock.Second(), 2
	case 'L':
		return clock.Nanosecond() / 1e6, 3
	case 'j':
		return clock.YearDay(), 3
	case 'V':
		return week, 2
	case 'G':
		return weekYear, 4
	}
	return Weekday(clock), 1
}

// Weekday counts from 1 for Monday to 7 for Sunday.
func Weekday(clock time.Time) int { return (int(clock.Weekday())+6)%7 + 1 }

func offsetText(offset int64, separator string) string {
	sign, seconds := "+", offset/1000
	if offset < 0 {
		sign, seconds = "-", -seconds
	}
	text := fmt.Sprintf("%s%02d%s%02d", sign, seconds/3600, separator, seconds/60%60)
	if seconds%60 != 0 { // Many zones once kept local mean time.
		text += fmt.Sprintf("%s%02d", separator, seconds%60)
	}
	return text
}

var (
	months   = strings.Fields("January February March April May June July August September October November December")
	weekdays = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
	halves   = []string{"AM", "PM"}
)
