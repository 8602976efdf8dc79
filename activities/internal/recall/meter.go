package recall

import (
	"context"
	"errors"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
)

// ErrOverAllowance means that the next request for embeddings might cost more than is left.
var ErrOverAllowance = errors.New("the spend cap leaves too little for embeddings")

// Meter counts the embeddings of one search. The zero Meter takes them to be free.
type Meter struct {
	Price  policy.Price
	Most   *policy.Money // nil without a cap
	Tokens int64
	Pay    Pay // nil if no request needs leave
}

// Pay is asked before each request, and may refuse it.
type Pay func(ctx context.Context, mostTokens int64) (Settle, error)

// Settle hears what a request used. With no tokens it had no answer, and may have been billed all the same.
type Settle func(tokens int64, maybeBilled bool)

// begin asks leave for one request. Call end when it is over, with its fault if it had one.
func (m *Meter) begin(ctx context.Context, texts []string) (end func(*effect.ModelFault), err error) {
	if m.Pay == nil {
		return func(*effect.ModelFault) {}, nil
	}
	before := m.Tokens
	settle, err := m.Pay(ctx, int64(bytesIn(texts)))
	if err != nil {
		return nil, err
	}
	return func(fault *effect.ModelFault) { settle(m.Tokens-before, fault != nil && fault.MaybeBilled) }, nil
}

// Spent is what has been paid so far.
func (m *Meter) Spent() policy.Money { return m.Price.Input.Times(m.Tokens) }

// allows takes each byte for a token, which is the most that texts can have.
func (m *Meter) allows(texts []string) bool {
	return m.Most == nil || m.Price.Input.Times(m.Tokens+int64(bytesIn(texts))) <= *m.Most
}

// count adds the tokens that a server reported, or an estimate if it reported none.
func (m *Meter) count(texts []string, reported int64) {
	if reported <= 0 {
		reported = provider.EstimateTokens(bytesIn(texts))
	}
	m.Tokens += reported
}

func bytesIn(texts []string) (size int) {
	for _, text := range texts {
		size += len(text)
	}
	return size
}
