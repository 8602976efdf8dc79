package calendar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// Parse reads a time by a format, or with none in any common form that can mean only one date.
// A time that has no offset is read in the zone.
func Parse(text, format string, zone Zone) (value.Value, error) {
	text = strings.TrimSpace(text)
	if len(text) > MaxFormat {
		return value.Null, value.Errorf("type", "%q is too long to be a time", value.Clip(text, 80))
	}
	text = plainSpaces.Replace(text)
	read := readCommon
	if format != "" {
		read = func(text string) (reader, error) { return readBy(text, format) }
	}
	r, err := read(text)
	if err != nil {
		return value.Null, err
	}
	if !r.exists() {
		return value.Null, value.Errorf("type", "%q is not a date and time that exists", value.Clip(text, 80))
	}
	if actual := Weekday(r.clock()); r.weekday != 0 && r.weekday != actual {
		return value.Null, value.Errorf("type", "%q names a %s, but that date is a %s", value.Clip(text, 80), weekdays[r.weekday-1], weekdays[actual-1])
	}
	moment := r.clock().UnixMilli()
	if !r.isUnix {
		moment -= r.ahead
	}
	if !r.hasOffset {
		if moment, err = zone.momentOf(moment); err != nil {
			return value.Null, err
		}
	}
	return value.Time(moment)
}

// ParseCommon is Parse for a value of the type time, whose writer cannot give a format or a zone.
func ParseCommon(text string) (value.Value, error) {
	parsed, err := Parse(text, "", UTC)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), ": give ")
		return value.Null, value.Errorf("type", "expected time as YYYY-MM-DD or YYYY-MM-DDThh:mm:ssZ, but %s", cause)
	}
	return parsed, nil
}

var plainSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ")

// CheckFormat gives the error that Format, or Parse if it is for reading, has for a format whatever the time.
func CheckFormat(format string, reading bool) (err error) {
	switch {
	case format == "":
	case reading:
		_, err = readablePieces(format)
	default:
		_, err = piecesOf(format)
	}
	return err
}

func hasAny(pieces []piece, codes string) bool {
	return slices.ContainsFunc(pieces, func(p piece) bool { return strings.IndexByte(codes, p.code) >= 0 })
}

func readablePieces(format string) ([]piece, error) {
	pieces, err := piecesOf(format)
	switch {
	case err != nil:
		return nil, err
	case hasAny(pieces, "juVG"):
		return nil, value.Errorf("argument", "%%j, %%u, %%V and %%G are for writing a time, not for reading one")
	case !hasAny(pieces, "Yys"):
		return nil, value.Errorf("argument", "the format %q has no year", format)
	case hasAny(pieces, "I") && !hasAny(pieces, "p"):
		return nil, value.Errorf("argument", "the format %q needs %%p beside %%I, or %%H in its place", format)
	}
	return pieces, nil
}

func readBy(text, format string) (reader, error) {
	r := reader{rest: text, month: 1, day: 1}
	pieces, err := readablePieces(format)
	if err != nil {
		return r, err
	}
	if !r.follow(pieces) || r.rest != "" {
		return r, value.Errorf("type", "%q does not fit the format %q", value.Clip(text, 80), format)
	}
	if !hasAny(pieces, "de") || !hasAny(pieces, "mbB") {
		r.weekday = 0 // There is no whole date for it to contradict.
	}
	return r, nil
}

func formats(written ...string) (all [][]piece) {
	for _, format := range written {
		pieces, _ := piecesOf(format) // they are valid
		all = append(all, pieces)
	}
	return all
}

var (
	commonDates = formats("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y",
		"%d %b %Y", "%d %b, %Y", "%d. %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
	commonClocks = formats("%H:%M:%S.%L", "%H:%M:%S,%L", "%I:%M:%S %p", "%H:%M:%S", "%I:%M %p", "%H:%M", "%I %p")
	ordinal      = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	comment      = regexp.MustCompile(`^ *\([^()]*\)$`)

	// plainOffset matches the texts in which a minus after the time of day cannot start the end of a span, as it does in 9:30-10:30.
	plainOffset = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`^\d{4}-\d\d-\d\dT\d\d:`,                            // ISO 8601
		`^\d{4}-\d\d-\d\d \d\d:\d\d:[\d.,]+-\d\d(:?\d\d)?$`, // the same with a space, as databases write it
		` -\d{4}( *\(.*)?$`,                                 // mail
		`:\d\d:[\d.,]+( ?[AP]M)? +-\d\d(:\d\d)?( *\(.*)?$`,  // set apart from a time with seconds
	}, "|"))
)

func readCommon(text string) (found reader, err error) {
	start := reader{rest: ordinal.ReplaceAllString(text, "$1")}
	if start.name(weekdays, &start.weekday) {
		start.rest = strings.TrimLeft(start.rest, ", ")
	}
	fitted := false
	for _, date := range commonDates {
		r := start
		if !r.follow(date) || !r.commonClock() {
			continue
		}
		if fitted && found.exists() && r.exists() && r.month != found.month {
			return found, value.Errorf("type", `the day and the month of %q could be swapped: give a format, such as "%%d/%%m/%%Y" or "%%m/%%d/%%Y"`, text)
		}
		if !fitted || r.exists() {
			found, fitted = r, true
		}
	}
	if !fitted {
		return found, value.Errorf("type", `%q is not a time such as "2026-03-14" or "2026-03-14T09:30:00Z": give its format`, value.Clip(text, 80))
	}
	if found.maybeSpan && !plainOffset.MatchString(text) {
		return found, value.Errorf("type", "%q could end in an offset or be a span of time: give its format, with %%z for an offset", value.Clip(text, 80))
	}
	return found, nil
}

// commonClock reads all that follows a date: nothing, or a time of day and perhaps an offset, which a comment may follow.
func (r *reader) commonClock() bool {
	if r.rest == "" {
		return true
	}
	if !r.word("T") && !r.word(" at ") && !r.word(", ") && !r.word(" ") {
		return false
	}
	r.spaces()
	for _, clock := range commonClocks {
		attempt := *r
		if !attempt.follow(clock) {
			continue
		}
		attempt.spaces()
		attempt.maybeSpan = strings.HasPrefix(attempt.rest, "-")
		if attempt.rest == "" || attempt.offset() && (attempt.rest == "" || comment.MatchString(attempt.rest)) {
			*r = attempt
			return true
		}
	}
	return false
}
