package calendar

import (
	"errors"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/value"
)

var readings = []struct{ text, format, want string }{
	{"2026-03-14", "", "2026-03-14T00:00:00Z"},
	{" 2026-03-14T09:30:00.123456+01:00 ", "", "2026-03-14T08:30:00.123Z"},
	{"2026/3/4 9:05", "", "2026-03-04T09:05:00Z"},
	{"86400 +0100", "%s %z", "1970-01-02T00:00:00Z"},
	{"14/03/2026", "", "2026-03-14T00:00:00Z"},
	{"3/14/2026 12:15\u202fAM", "", "2026-03-14T00:15:00Z"},
	{"03.03.2026", "", "2026-03-03T00:00:00Z"},
	{"Sat, 14 Mar 2026 09:30:00 -0500", "", "2026-03-14T14:30:00Z"},
	{"September 1st, 2026 at 3 pm", "", "2026-09-01T15:00:00Z"},
	{"04-MAR-2026", "", "2026-03-04T00:00:00Z"},
	{"03/04/26", "%d/%m/%y", "2026-04-03T00:00:00Z"},
	{"20260314", "%Y%m%d", "2026-03-14T00:00:00Z"},
	{"-1", "%s", "1969-12-31T23:59:59Z"},
	{"Sat, 14 Mar 2026 09:30:00 -0500 (EST)", "", "2026-03-14T14:30:00Z"},
	{"14 Mar 2026 09:30 -0500", "", "2026-03-14T14:30:00Z"},
	{"2026-03-14T09:30-10:30", "", "2026-03-14T20:00:00Z"},
	{"2026-03-14 09:30:00.5-05", "", "2026-03-14T14:30:00.500Z"},
	{"3/14/2026 9:30:00 AM -05:00", "", "2026-03-14T14:30:00Z"},
	{"14 Mar 2026 9:30 GMT-05:00", "", "2026-03-14T14:30:00Z"},
	{"14 Mar 2026 9:30-10:30", "%d %b %Y %H:%M%z", "2026-03-14T20:00:00Z"},
	{"14 Mar 2026 9:30-10:30", "", "span of time"},
	{"14 Mar 2026 9:30 -10:30", "", "span of time"},
	{"14 Mar 2026 9 am-11", "", "span of time"},
	{"2026-03-14 09:30-10:30", "", "span of time"},
	{"2026-03-14 09:30:00-10:30:00", "", "span of time"},
	{"14 Mar 2026 09:30 (EST)", "", "give its format"},
	{"Mon, 14 Mar 2026", "", "names a Monday, but that date is a Saturday"},
	{"Mon 2026-03-14", "%a %F", "names a Monday"},
	{"03/04/2026", "", "could be swapped"},
	{"03.04.2026 10:00", "", "could be swapped"},
	{"03/04/26", "", "give its format"},
	{"2026-03-14 09:30 CST", "", "give its format"},
	{"2026-02-29", "", "not a date and time that exists"},
	{"2026-03-14 24:00", "", "not a date and time that exists"},
	{"2026-03-14 13:00 PM", "", "not a date and time that exists"},
	{"0000-01-01", "", "years 1 to 9999"},
	{"2026-03-14", "YYYY-MM-DD", "has no code in it"},
	{"2026-03-14", "%Y-%m-%q", "no code %q"},
	{"14/03", "%d/%m", "has no year"},
	{"2026-03-14 x", "%F", "does not fit"},
}

func TestParse(t *testing.T) {
	for _, c := range readings {
		got, err := Parse(c.text, c.format, UTC)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got.String() != c.want {
			t.Errorf("%q by %q gave %v, %v; want %s", c.text, c.format, got, err, c.want)
		}
	}
}

func TestFormat(t *testing.T) {
	zone, _ := Fixed("-03:30")
	got, err := Format(1798852029007, "%F %T.%L %z|%y %-m %e %j|%I %p %a %A %b %B|%G-W%V-%u %s 100%% é", zone)
	if want := "2027-01-01 21:37:09.007 -0330|27 1  1 001|09 PM Fri Friday Jan January|2026-W53-5 1798852029 100% é"; got != want || err != nil {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

// FuzzParse wants an error in our own words, or a time that reads back from how it prints.
func FuzzParse(f *testing.F) {
	for _, c := range readings {
		f.Add(c.text, c.format)
	}
	f.Fuzz(func(t *testing.T, text, format string) {
		parsed, err := Parse(text, format, UTC)
		if err != nil {
			if _, ours := errors.AsType[*value.Error](err); !ours {
				t.Fatal(err)
			}
			return
		}
		if again, err := Parse(parsed.String(), "", UTC); err != nil || again.Int() != parsed.Int() {
			t.Fatalf("%v came back as %v, %v", parsed, again, err)
		}
		if _, err := Format(parsed.Int(), format, UTC); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnOffsetWithSecondsReadsBack(t *testing.T) {
	monrovia := func(int64) (Period, error) { return Period{Offset: -2670_000}, nil }
	for format, want := range map[string]string{"": "1969-12-31T23:15:30-00:44:30", "%F %T %z": "1969-12-31 23:15:30 -004430"} {
		text, _ := Format(0, format, monrovia)
		if back, err := Parse(text, format, UTC); text != want || err != nil || back.Int() != 0 {
			t.Errorf("wrote %s, want %s; read back %v, %v", text, want, back, err)
		}
	}
}
