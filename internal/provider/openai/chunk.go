package openai

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/policy"
)

// chunk is one event of a stream, or a whole completion. The SDK's types refuse
// several shapes that servers send.
type chunk struct {
	ID      lenient         `json:"id"`
	Object  string          `json:"object"`
	Error   json.RawMessage `json:"error"`
	Choices []choice        `json:"choices"`
	Usage   usage           `json:"usage"`
	Groq    struct {
		Usage usage           `json:"usage"`
		Error json.RawMessage `json:"error"`
	} `json:"x_groq"`
}

type choice struct {
	Delta   *delta          `json:"delta"`
	Message *delta          `json:"message"`
	Finish  string          `json:"finish_reason"`
	Native  lenient         `json:"native_finish_reason"` // OpenRouter's upstream's
	Error   json.RawMessage `json:"error"`
	Usage   usage           `json:"usage"`
}

type delta struct {
	Role      lenient     `json:"role"`
	Content   content     `json:"content"`
	Refusal   string      `json:"refusal"`
	Thought   content     `json:"reasoning"` // billed, and not wanted back
	ToolCalls []callDelta `json:"tool_calls"`
	extras
}

// content is a string, or a list of parts of which only the text is for the user.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(c))
	}
	if data[0] != '[' {
		return nil
	}
	var parts []struct{ Type, Text string }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" || part.Type == "output_text" {
			text.WriteString(part.Text)
		}
	}
	*c = content(text.String())
	return nil
}

// lenient is a string, or the JSON of whatever a server sent in its place.
type lenient string

func (l *lenient) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(l))
	}
	if present(data) {
		*l = lenient(data)
	}
	return nil
}

func present(raw json.RawMessage) bool {
	return len(raw) > 0 && string(raw) != "null"
}

// count is a number of tokens. A malformed one counts as not reported.
type count int64

func (c *count) UnmarshalJSON(data []byte) error {
	const absurd = 1e12
	var n float64
	if json.Unmarshal(data, &n) == nil && n > 0 && n < absurd {
		*c = count(n)
	}
	return nil
}

type usage struct {
	Prompt     count        `json:"prompt_tokens"`
	Completion count        `json:"completion_tokens"`
	Total      count        `json:"total_tokens"`
	Cached     count        `json:"cached_tokens"`           // Moonshot, Together
	CacheHit   count        `json:"prompt_cache_hit_tokens"` // DeepSeek
	Details    cacheDetails `json:"prompt_tokens_details"`

	// These are OpenRouter's.
	Cost        dollars         `json:"cost"`
	OwnKey      lenient         `json:"is_byok"`
	CostDetails json.RawMessage `json:"cost_details"`
}

// dollars is an amount that was billed, rounded up. A malformed one counts as not reported.
type dollars policy.Money

func (d *dollars) UnmarshalJSON(data []byte) error {
	const fractionalNoise = 1e-3 // of a unit, which a float adds to an exact amount
	amount, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err == nil && amount > 0 {
		*d = dollars(min(math.Ceil(amount*float64(policy.Dollar)-fractionalNoise), float64(policy.MaxMoney)))
	}
	return nil
}

// billed is all that a call cost, or 0 if that is not known. With the user's own key, cost is only OpenRouter's fee.
func (u usage) billed() policy.Money {
	if u.OwnKey != "true" {
		return policy.Money(u.Cost)
	}
	var details struct {
		Upstream dollars `json:"upstream_inference_cost"`
	}
	if json.Unmarshal(u.CostDetails, &details) != nil || details.Upstream == 0 {
		return 0
	}
	return policy.Money(u.Cost).Plus(policy.Money(details.Upstream))
}

type cacheDetails struct {
	Cached     count `json:"cached_tokens"`
	CacheWrite count `json:"cache_write_tokens"`
}

func (u usage) tokens() policy.Tokens {
	cached := min(max(u.Details.Cached, u.Cached, u.CacheHit), u.Prompt)
	written := min(u.Details.CacheWrite, u.Prompt-cached)
	output := u.Completion
	if u.Prompt > 0 {
		output = max(output, u.Total-u.Prompt) // xAI and Gemini count reasoning only in the total
	}
	return policy.Tokens{Input: int64(u.Prompt - cached - written), Cached: int64(cached), CacheWrite: int64(written), Output: int64(output)}
}
