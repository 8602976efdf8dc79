package clock

import (
	"context"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a host may have no zone database

	"github.com/google/uuid"

	"github.com/orchard/orchard/internal/core/calendar"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/packs/skill"
)

// Builtins gives the tools behind now(), uuid() and the rules of time zones. Being tools, their results are recorded.
func Builtins() []skill.Skill {
	return []skill.Skill{
		skill.Func(effect.NowTool, "Give the time.", now),
		skill.Func(effect.UUIDTool, "Give a random UUID.", randomID),
		skill.Func(effect.ZoneTool, "Give a time zone's offsets between two moments.", periods),
	}
}

func now(context.Context, struct{}) (string, error) {
	return time.Now().UTC().Format(time.RFC3339Nano), nil
}

func randomID(context.Context, struct{}) (string, error) { return uuid.NewString(), nil }

type span struct {
	Name string `json:"name"`
	From int64  `json:"from"`
	To   int64  `json:"to"`
}

func periods(_ context.Context, args span) (all []calendar.Period, err error) {
	zone, err := time.LoadLocation(args.Name)
	// To Go the others are UTC and this machine's own zone.
	if err != nil || args.Name == "" || strings.HasPrefix(strings.ToLower(args.Name), "local") {
		message := fmt.Sprintf(`unknown time zone %q: write one such as "Europe/Paris", "UTC" or "+05:30"`, args.Name)
		return nil, &effect.Failure{Kind: "argument", Message: message}
	}
	for at := time.UnixMilli(args.From).In(zone); at.UnixMilli() < args.To; {
		name, seconds := at.Zone()
		period := calendar.Period{From: at.UnixMilli(), Offset: int64(seconds) * 1000, Name: name}
		if last := len(all) - 1; last < 0 || all[last].Offset != period.Offset || all[last].Name != name {
			all = append(all, period)
		}
		_, end := at.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(at) { // Past its table of changes, Go ends a leap year a day early.
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
	return all, nil
}
