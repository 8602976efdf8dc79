// Package clock is the time pack.
package clock

import (
	"context"
	"time"

	"github.com/orchard/orchard/packs/skill"
)

// Pack gives the time pack.
func Pack() skill.Pack {
	return skill.Pack{Name: "time", Skills: []skill.Skill{
		skill.Func("current_time", "Give the current date and time, as Unix seconds and as ISO 8601 text in UTC.", currentTime),
	}}
}

type moment struct {
	Unix int64  `json:"unix"`
	ISO  string `json:"iso"`
}

func currentTime(context.Context, struct{}) (moment, error) {
	now := time.Now().UTC()
	return moment{now.Unix(), now.Format(time.RFC3339)}, nil
}
