package recall

import (
	"errors"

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
