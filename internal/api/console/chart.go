package console

import (
	"fmt"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
)

// percent is a length in a drawing, which so fits any width while its text keeps its size.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// visibleShare gives at least a sliver for any amount, and at most the whole.
func visibleShare(part, whole policy.Money) percent {
	const sliver = 1
	if part == 0 {
		return 0
	}
	return percent(min(max(100*float64(part)/float64(whole), sliver), 100))
}

// dayChart has a bar for each day of a month on which anything was spent.
type dayChart struct {
	Top         policy.Money // the amount at its upper edge
	Bars        []bar
	BarWidth    percent
	Ticks       []tick
	DailyBudget *level
}

type bar struct {
	store.SpendRow
	X               percent
	Spent, AtMost   percent // the heights without and with what is unconfirmed
	SpentY, AtMostY percent
}

type tick struct {
	X     percent
	Label string
}

type level struct {
	Y      percent
	Amount policy.Money
}

// Chart gives nil if there is nothing to draw.
func (a *account) Chart() *dayChart {
	chart := &dayChart{}
	for _, day := range a.Days {
		chart.Top = max(chart.Top, day.Spend+day.Unconfirmed)
	}
	if chart.Top == 0 {
		return nil
	}
	for _, b := range a.Budgets {
		if b.Per == policy.Day {
			chart.Top = max(chart.Top, b.Max)
			chart.DailyBudget = &level{100 - visibleShare(b.Max, chart.Top), b.Max}
		}
	}
	const filled, daysBetweenTicks = 0.7, 7
	days := a.Month.Until.AddDate(0, 0, -1).Day()
	slot := 100 / percent(days)
	middleOf := func(day int) percent { return slot * (percent(day) - 0.5) }
	chart.BarWidth = slot * filled
	for _, day := range a.Days {
		date, _ := time.Parse(time.DateOnly, *day.Day) // The ledger writes its days so.
		spent, atMost := visibleShare(day.Spend, chart.Top), visibleShare(day.Spend+day.Unconfirmed, chart.Top)
		chart.Bars = append(chart.Bars, bar{day, middleOf(date.Day()) - chart.BarWidth/2, spent, atMost, 100 - spent, 100 - atMost})
	}
	for day := 1; day+daysBetweenTicks <= days+1; day += daysBetweenTicks {
		chart.Ticks = append(chart.Ticks, tick{middleOf(day) - chart.BarWidth/2, a.Month.From.AddDate(0, 0, day-1).Format("2 Jan")})
	}
	return chart
}

// meter shows how much of a budget is used.
type meter struct {
	service.Budget
	Spent, AtMost percent
}

// Meters has one for each budget.
func (a *account) Meters() (meters []meter) {
	for _, b := range a.Budgets {
		meters = append(meters, meter{b, visibleShare(b.Spend, b.Max), visibleShare(b.Spend+b.Unconfirmed, b.Max)})
	}
	return meters
}
