package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
)

// agentShards is how many rows hold an agent's total for a day. The totals let an agent's budget be checked without
// reading a row for each of its tenants, and they are spread so that its tenants do not all write one row.
const agentShards = 16

// Sums is all that the ledger keeps of attempts.
type Sums struct {
	Calls        int64        `json:"calls"` // that were answered
	InputTokens  int64        `json:"input_tokens"`
	OutputTokens int64        `json:"output_tokens"`
	Spend        policy.Money `json:"spend"`
	// UnconfirmedCalls are in flight or were lost, and Unconfirmed is the most that they can cost.
	UnconfirmedCalls int64        `json:"unconfirmed_calls"`
	Unconfirmed      policy.Money `json:"unconfirmed_spend"`
	// UnpricedCalls, of either kind, went to a model with no known price, so that neither amount has their cost.
	UnpricedCalls int64 `json:"unpriced_calls"`
}

// Add fails where money would overflow, since a report may not round it off as a cap may.
func (s *Sums) Add(other Sums) error {
	s.Calls += other.Calls
	s.InputTokens += other.InputTokens
	s.OutputTokens += other.OutputTokens
	s.Spend += other.Spend
	s.UnconfirmedCalls += other.UnconfirmedCalls
	s.Unconfirmed += other.Unconfirmed
	s.UnpricedCalls += other.UnpricedCalls
	if s.Spend < 0 || s.Unconfirmed < 0 {
		return errors.New("the sum is over $9 million, which is the most that a report can show; choose fewer days")
	}
	return nil
}

// addToLedger writes its rows in one order, and those that most others write last.
func (t *tx) addToLedger(day string, c Charge, sums Sums) {
	agent, counted := []byte(c.Agent), int64(sums.Spend.Plus(sums.Unconfirmed))
	t.exec(`INSERT INTO spend (tenant, day, agent, model, calls, input_tokens, output_tokens, spent, unconfirmed_calls, unconfirmed, unpriced_calls)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (tenant, day, agent, model) DO UPDATE SET
		calls = spend.calls + excluded.calls, input_tokens = spend.input_tokens + excluded.input_tokens,
		output_tokens = spend.output_tokens + excluded.output_tokens, spent = spend.spent + excluded.spent,
		unconfirmed_calls = spend.unconfirmed_calls + excluded.unconfirmed_calls, unconfirmed = spend.unconfirmed + excluded.unconfirmed,
		unpriced_calls = spend.unpriced_calls + excluded.unpriced_calls`,
		[]byte(c.Tenant), day, agent, []byte(c.Model),
		sums.Calls, sums.InputTokens, sums.OutputTokens, int64(sums.Spend), sums.UnconfirmedCalls, int64(sums.Unconfirmed), sums.UnpricedCalls)
	if counted == 0 {
		return
	}
	shard := int64(crc32.ChecksumIEEE([]byte(c.Tenant)) % agentShards)
	t.exec(`INSERT INTO agent_spend (agent, day, shard, spent) VALUES ($1, $2, $3, $4)
		ON CONFLICT (agent, day, shard) DO UPDATE SET spent = agent_spend.spent + excluded.spent`, agent, day, shard, counted)
	if c.Triggered {
		t.addTriggerSpend(agent, counted)
	}
}

// Dimension is something by which the ledger can be grouped.
type Dimension string

// The dimensions, each named as its column is.
const (
	ByDay    Dimension = "day"
	ByTenant Dimension = "tenant"
	ByAgent  Dimension = "agent"
	ByModel  Dimension = "model"
)

// Dimensions lists all of them.
func Dimensions() []Dimension { return []Dimension{ByTenant, ByAgent, ByModel, ByDay} }

// SpendQuery chooses a part of the ledger, and how to group it. What is left empty chooses all.
type SpendQuery struct {
	By     []Dimension
	Tenant contract.Tenant
	Agent  string
	// Since and Until stand for their whole days in UTC, and both are included.
	Since, Until time.Time
}

// SpendRow is one group. Of its keys, only those by which it is grouped are set.
type SpendRow struct {
	Day    *string `json:"day,omitempty"`
	Tenant *string `json:"tenant,omitempty"` // empty for runs of no tenant
	Agent  *string `json:"agent,omitempty"`
	Model  *string `json:"model,omitempty"`
	Sums
}

// Key gives the field of a dimension.
func (r *SpendRow) Key(by Dimension) **string {
	return map[Dimension]**string{ByDay: &r.Day, ByTenant: &r.Tenant, ByAgent: &r.Agent, ByModel: &r.Model}[by]
}

// wholeLedger is the sums, with each reservation as an unconfirmed call.
const wholeLedger = `SELECT tenant, day, agent, model, calls, input_tokens, output_tokens, spent, unconfirmed_calls, unconfirmed, unpriced_calls FROM spend
	UNION ALL SELECT tenant, day, agent, model, 0, 0, 0, 0, 1, amount, unpriced FROM reservations`

// Spend sums the ledger, in the order of the groups' keys. With no dimension it gives one row.
func (s *Store) Spend(ctx context.Context, q SpendQuery) ([]SpendRow, error) {
	var keys []string
	for _, by := range q.By {
		if !slices.Contains(Dimensions(), by) {
			return nil, fmt.Errorf("the ledger cannot be grouped by %q", by)
		}
		keys = append(keys, string(by))
	}
	columns := slices.Clone(keys)
	for _, name := range []string{"calls", "input_tokens", "output_tokens", "spent", "unconfirmed_calls", "unconfirmed", "unpriced_calls"} {
		columns = append(columns, "CAST(coalesce(sum("+name+"), 0) AS BIGINT)")
	}
	condition, args := q.condition()
	query := "SELECT " + strings.Join(columns, ", ") + " FROM (" + wholeLedger + ") AS ledger WHERE " + condition
	if len(keys) > 0 {
		query += fmt.Sprintf(" GROUP BY %s ORDER BY %[1]s", strings.Join(keys, ", "))
	}
	return collect(long(ctx), s, func(r *SpendRow) (fields []any) {
		for _, by := range q.By {
			key := new(string)
			*r.Key(by), fields = key, append(fields, key)
		}
		return append(fields, &r.Calls, &r.InputTokens, &r.OutputTokens, (*int64)(&r.Spend), &r.UnconfirmedCalls, (*int64)(&r.Unconfirmed), &r.UnpricedCalls)
	}, query, args...)
}

func (q SpendQuery) condition() (condition string, args []any) {
	condition, args = "day >= $1", []any{Day(q.Since)}
	also := func(comparison string, arg any) {
		args = append(args, arg)
		condition += fmt.Sprintf(" AND %s $%d", comparison, len(args))
	}
	if !q.Until.IsZero() {
		also("day <=", Day(q.Until))
	}
	if q.Tenant != "" {
		also("tenant =", []byte(q.Tenant))
	}
	if q.Agent != "" {
		also("agent =", []byte(q.Agent))
	}
	return condition, args
}
