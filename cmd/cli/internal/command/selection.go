package command

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
)

// selection holds the flags by which a command chooses runs.
type selection struct {
	cmd                                      *cobra.Command
	agent, status, session, since, errorKind string
	tenant                                   contract.Tenant
}

var selectionFlags = []string{"agent", "status", "session", "tenant", "since", "error-kind"}

// bindSelection adds the flags that choose runs to a command.
func bindSelection(cmd *cobra.Command) *selection {
	s := &selection{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&s.agent, "agent", "", "only runs of the agent of this `name`, or of one skill as Agent.skill")
	flags.StringVar(&s.status, "status", "", "only runs in this `state`: "+stateNames())
	flags.StringVar(&s.session, "session", "", "only runs in the session of this `name`")
	bindTenant(cmd, &s.tenant, "only runs of the tenant of this `name`")
	flags.StringVar(&s.since, "since", "", "only runs started since this `time`, such as 2h, 3d, 2026-03-01 or '2026-03-01 14:30'")
	flags.StringVar(&s.errorKind, "error-kind", "", "only runs that ended with an error of this `kind`")
	return s
}

// given reports whether any of the flags is on the command line.
func (s *selection) given() bool { return slices.ContainsFunc(selectionFlags, s.cmd.Flags().Changed) }

// givenBesidesTenant leaves out --tenant, which beside a run's ID says whose that is.
func (s *selection) givenBesidesTenant() bool {
	return slices.ContainsFunc(selectionFlags, func(name string) bool { return name != "tenant" && s.cmd.Flags().Changed(name) })
}

// filter checks the flags, and gives the runs that they choose.
func (s *selection) filter() (runs.Filter, error) {
	for _, name := range selectionFlags {
		// An unset shell variable must not widen the choice to every run.
		if flag := s.cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return runs.Filter{}, usagef("--%s is empty", name)
		}
	}
	filter := runs.Filter{Agent: s.agent, Status: runs.State(s.status), Tenant: s.tenant, Session: s.tenant.Full(s.session), ErrorKind: s.errorKind}
	if s.status == "cancelled" {
		filter.Status = runs.Canceled
	}
	if s.status != "" && !slices.Contains(runs.States(), filter.Status) {
		return runs.Filter{}, usagef("--status %q is not one of %s", s.status, stateNames())
	}
	if s.since == "" {
		return filter, nil
	}
	var err error
	filter.Since, err = parseSince(s.since, time.Now())
	return filter, err
}

func stateNames() string {
	var names []string
	for _, state := range runs.States() {
		names = append(names, string(state))
	}
	return strings.Join(names, ", ")
}

var (
	sinceLayouts = []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04"}
	clockLayouts = []string{time.TimeOnly, "15:04"}
	leadingDays  = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// parseSince reads a duration before now, a date, or a time. One with no zone is in now's, and one with no date is today.
func parseSince(text string, now time.Time) (time.Time, error) {
	if ago, ok := parseAge(text); ok {
		return now.Add(-ago), nil
	}
	for _, layout := range sinceLayouts {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return moment, nil
		}
	}
	for _, layout := range clockLayouts {
		if clock, err := time.Parse(layout, text); err == nil {
			return time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location()), nil
		}
	}
	return time.Time{}, usagef("--since %q is neither a duration, such as 2h or 3d, nor a date or time, such as 2026-03-01 or '2026-03-01 14:30'", text)
}

// parseAge reads one of Go's durations, which may begin with days.
func parseAge(text string) (time.Duration, bool) {
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
		text = strconv.FormatFloat(days*24, 'f', -1, 64) + "h" + parts[2]
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}
