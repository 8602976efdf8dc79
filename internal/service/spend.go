package service

import (
	"context"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/store"
)

// SpendReport is a part of the ledger, in the shape that faces give as JSON.
type SpendReport struct {
	By    []store.Dimension `json:"by"`
	Rows  []store.SpendRow  `json:"rows"` // in the order of their keys
	Total store.Sums        `json:"total"`
}

// Spend reports from the ledger, which needs no Temporal.
func (s *Service) Spend(ctx context.Context, q store.SpendQuery) (SpendReport, error) {
	report := SpendReport{By: q.By, Rows: []store.SpendRow{}}
	if err := checkSpendQuery(q); err != nil {
		return report, err
	}
	st, err := s.existingStore(ctx)
	if st == nil {
		return report, err
	}
	rows, err := st.Spend(ctx, q)
	if err != nil {
		return report, err
	}
	// The total is of these very rows, since a second query could see calls that they lack.
	for _, row := range rows {
		if err := report.Total.Add(row.Sums); err != nil {
			return report, err
		}
	}
	report.Rows = append(report.Rows, rows...)
	return report, nil
}

func checkSpendQuery(q store.SpendQuery) error {
	if len(q.By) == 0 {
		return refuse(Invalid, "spend is grouped by tenant, agent, model or day: name at least one")
	}
	for i, by := range q.By {
		if !slices.Contains(store.Dimensions(), by) {
			return refuse(Invalid, "spend is grouped by tenant, agent, model or day, not by %.80q", by)
		}
		if slices.Contains(q.By[:i], by) {
			return refuse(Invalid, "spend cannot be grouped by %s twice", by)
		}
	}
	if !q.Until.IsZero() && store.Day(q.Until) < store.Day(q.Since) {
		return refuse(Invalid, "the last day, %s, is before the first, %s", store.Day(q.Until), store.Day(q.Since))
	}
	if q.Agent == "" {
		return nil
	}
	return checkAgentName(q.Agent)
}

// checkAgentName refuses a skill's or a file's name, under which nothing would ever be counted.
func checkAgentName(name string) error {
	if strings.ContainsAny(name, `./\ `) {
		return refuse(Invalid, "spend is counted by an agent's name, such as Desk, and %.80q is not one", name)
	}
	return CheckName("the agent's name", name)
}
