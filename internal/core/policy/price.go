package policy

import "github.com/orchard/orchard/internal/core/value"

// PricingFix tells how to give a model a price.
const PricingFix = "add `pricing { input_per_mtok: 1.00, output_per_mtok: 4.00 }` to the model, with its real rates"

// Unpriced refuses a spend cap on a model whose price is not known.
func Unpriced(model string) error {
	return value.Errorf("policy", "a spend cap cannot be kept: the price of %s is not known; %s", model, PricingFix)
}

// Tokens is what one model call used. The four counts do not overlap.
type Tokens struct {
	Input      int64 `json:"input"`
	Cached     int64 `json:"cached,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
	Output     int64 `json:"output"` // reasoning included
	// Billed is what the provider says that it charged, if it says.
	Billed Money `json:"billed,omitempty"`
}

// Prompt is the whole size of the prompt.
func (t Tokens) Prompt() int64 { return t.Input + t.Cached + t.CacheWrite }

// Rates is the price of one token of each kind.
type Rates struct {
	Input      Money `json:"input"`
	Cached     Money `json:"cached"`
	CacheWrite Money `json:"cache_write"`
	Output     Money `json:"output"`
}

// Price is what a model costs. The zero Price is free.
type Price struct {
	Rates
	// Long applies to the whole of a call whose prompt has more than LongAbove tokens.
	Long      Rates `json:"long,omitzero"`
	LongAbove int64 `json:"long_above,omitempty"`
}

func (p Price) rates(prompt int64) Rates {
	if p.LongAbove > 0 && prompt > p.LongAbove {
		return p.Long
	}
	return p.Rates
}

// Cost is the bill for a call: the provider's own, or else by the rates.
func (p Price) Cost(t Tokens) Money {
	if t.Billed > 0 {
		return t.Billed
	}
	r := p.rates(t.Prompt())
	return r.Input.Times(t.Input).Plus(r.Cached.Times(t.Cached)).Plus(r.CacheWrite.Times(t.CacheWrite)).Plus(r.Output.Times(t.Output))
}

// Worst gives the most that a prompt of at most this many tokens can cost, and then each token of output.
func (p Price) Worst(prompt int64) (input, perOutputToken Money) {
	r := p.rates(prompt)
	return max(r.Input, r.Cached, r.CacheWrite).Times(prompt), r.Output
}

// Usage is what a run has used.
type Usage struct {
	Steps        int64 `json:"steps"`
	ToolCalls    int64 `json:"tool_calls"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	Spend        Money `json:"spend"`
	// Unconfirmed estimates attempts that were lost or cancelled, and may have been billed.
	Unconfirmed Money `json:"unconfirmed_spend"`
}

// AtLeast raises the money and the tokens to those of another count of the same run.
func (u Usage) AtLeast(other Usage) Usage {
	u.InputTokens = max(u.InputTokens, other.InputTokens)
	u.OutputTokens = max(u.OutputTokens, other.OutputTokens)
	u.Spend = max(u.Spend, other.Spend)
	u.Unconfirmed = max(u.Unconfirmed, other.Unconfirmed)
	return u
}
