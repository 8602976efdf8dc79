package checker

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/orchard/orchard/compiler/internal/ast"
)

const (
	// yearsAhead is long enough for a change of the clocks to fall on each date that it can.
	yearsAhead = 12
	everyHour  = 1<<24 - 1
)

// warnOfClockChange warns of a tick at a time that its zone skips or repeats, since Temporal does the same to the tick.
func (c *checker) warnOfClockChange(at ast.Node, spec, zoneName string) {
	zone, zoneErr := time.LoadLocation(zoneName)
	parsed, cronErr := cron.ParseStandard(withSundayAsZero(spec))
	schedule, isCalendar := parsed.(*cron.SpecSchedule)
	// A schedule for every hour ticks evenly through a change.
	if zoneErr != nil || cronErr != nil || !isCalendar || schedule.Hour&everyHour == everyHour {
		return
	}
	if problem := firstOddTick(schedule, zone, time.Now()); problem != "" {
		c.file.Warn(at.Range(), problem, `choose another time, or tz: "UTC"`)
	}
}

func firstOddTick(schedule *cron.SpecSchedule, zone *time.Location, now time.Time) string {
	// Times on the wall are written as UTC here, in which each of them occurs once.
	schedule.Location = time.UTC
	for at := now.In(zone); at.Before(now.AddDate(yearsAhead, 0, 0)); {
		_, change := at.ZoneBounds()
		if change.IsZero() {
			break
		}
		_, before := at.Zone()
		_, after := change.Zone()
		from := change.UTC().Add(time.Duration(min(before, after)) * time.Second)
		until := change.UTC().Add(time.Duration(max(before, after)) * time.Second)
		if tick := schedule.Next(from.Add(-time.Second)); !tick.IsZero() && tick.Before(until) {
			outcome := "does not occur in %s when the clocks go forward, so that tick is skipped"
			if after < before {
				outcome = "occurs twice in %s when the clocks go back, so that tick runs twice"
			}
			return tick.Format("15:04 ") + fmt.Sprintf(outcome, zone)
		}
		// At the end of a year the bounds may not move on by themselves.
		at = change.Add(24 * time.Hour)
	}
	return ""
}

// withSundayAsZero rewrites the weekday 7, which the library does not know.
func withSundayAsZero(spec string) string {
	fields := strings.Fields(spec)
	if len(fields) != 5 {
		return spec
	}
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		span, stepText, _ := strings.Cut(day, "/")
		firstText, toSunday := strings.CutSuffix(span, "-7")
		first, _ := strconv.Atoi(firstText)
		step, _ := strconv.Atoi(stepText)
		switch {
		case firstText == "7":
			days[i] = "0"
		case toSunday && (7-first)%max(step, 1) == 0:
			days[i] = strings.Replace(day, "-7", "-6", 1) + ",0"
		case toSunday:
			days[i] = strings.Replace(day, "-7", "-6", 1)
		}
	}
	fields[4] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}
