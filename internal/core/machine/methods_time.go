package machine

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/calendar"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

var timeMethods = map[string]method{
	"format":  formatTime,
	"parts":   timeParts,
	"min":     nearer(-1),
	"max":     nearer(1),
	"to_json": toJSON,
}

const (
	calendarFuel = 1000
	// zoneSpanBits has a zone's rules asked for in spans of 2^40 milliseconds, about 35 years.
	zoneSpanBits = 40
	maxZoneName  = 100
)

func formatTime(m *Machine, c methodCall) (value.Value, error) {
	m.fuel -= calendarFuel + int64(min(c.args[0].Size(), calendar.MaxFormat)*routineFuel)
	text, err := calendar.Format(c.receiver.Int(), c.args[0].Str(), m.zone(c.args[1]))
	return m.made(value.Str(text), err)
}

func parseTime(m *Machine, c methodCall) (value.Value, error) {
	m.fuel -= calendarFuel + int64(min(c.receiver.Size()+c.args[0].Size(), calendar.MaxFormat)*routineFuel)
	return calendar.Parse(c.receiver.Str(), c.args[0].Str(), m.zone(c.args[1]))
}

func timeParts(m *Machine, c methodCall) (value.Value, error) {
	period, err := m.zone(c.args[0])(c.receiver.Int())
	clock := period.Clock(c.receiver.Int())
	part := func(name string, n int) value.Entry { return entry(name, value.Int(int64(n))) }
	return m.made(value.Map(
		part("year", clock.Year()), part("month", int(clock.Month())), part("day", clock.Day()),
		part("hour", clock.Hour()), part("minute", clock.Minute()), part("second", clock.Second()),
		part("millisecond", clock.Nanosecond()/1e6), part("weekday", calendar.Weekday(clock)),
		entry("offset", value.Millis(period.Offset)),
	), err)
}

// zone reads only the rules that the run has recorded, since a worker's own may change. For others it fails with a *zoneLookup.
func (m *Machine) zone(name value.Value) calendar.Zone {
	if name.IsNull() {
		return calendar.UTC
	}
	if fixed, ok := calendar.Fixed(name.Str()); ok {
		return fixed
	}
	return func(moment int64) (calendar.Period, error) {
		wanted := &zoneLookup{Zone: value.Clip(name.Str(), maxZoneName), Span: moment >> zoneSpanBits}
		periods := m.Zones[wanted.key()]
		if len(periods) == 0 {
			return calendar.Period{}, wanted
		}
		return calendar.Find(periods, moment), nil
	}
}

// zoneLookup asks a worker for a zone's rules, and then calls the method that needed them again.
// Its locals are that method's receiver and arguments.
type zoneLookup struct {
	Zone   string `json:"zone"`
	Span   int64  `json:"span"`
	Method string `json:"method"`
	Asked  bool   `json:"asked,omitempty"`
}

func (z *zoneLookup) Error() string { return "the rules of " + z.Zone + " are not known yet" }
func (z *zoneLookup) key() string   { return fmt.Sprint(z.Span, " ", z.Zone) }

func (z *zoneLookup) resume(m *Machine, t *task) error {
	if !z.Asked {
		z.Asked = true
		from, to := value.Int(z.Span<<zoneSpanBits), value.Int((z.Span+1)<<zoneSpanBits)
		c, err := m.prepare(t, effect.BuiltinPack, ir.Tool{Name: effect.ZoneTool}, value.Map(entry("name", value.Str(z.Zone)), entry("from", from), entry("to", to)))
		if err == nil {
			c.Summary = "time zone " + z.Zone
			t.enter(c, 0)
		}
		return err
	}
	var periods []calendar.Period
	for _, p := range t.pop().Items() {
		periods = append(periods, calendar.Period{From: p.Get("from").Int(), Offset: p.Get("offset").Int(), Name: p.Get("name").Str()})
	}
	if periods == nil {
		return value.Errorf("argument", "the time zone %q has no rules", z.Zone)
	}
	if m.Zones == nil {
		m.Zones = map[string][]calendar.Period{}
	}
	if m.Zones[z.key()] == nil { // If two tasks have asked, the first answer holds.
		m.Zones[z.key()] = periods
	}
	operands := slices.Clone(t.locals())
	m.leaveFrame(t)
	t.push(operands...)
	return m.callMethod(t, z.Method, len(operands)-1, nil)
}
