package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// genaiProviders has our name for each of genai-prices'.
var genaiProviders = map[string]string{
	"openai": "openai", "anthropic": "anthropic", "groq": "groq", "together": "together",
	"openrouter": "openrouter", "google": "gemini", "azure": "azure",
}

type genaiProvider struct {
	ID     string `json:"id"`
	Models []struct {
		ID     string          `json:"id"`
		Match  clause          `json:"match"`
		Window int64           `json:"context_window"`
		Prices json.RawMessage `json:"prices"` // a genaiPrice, or a list of those that held over time
	} `json:"models"`
}

// clause matches names. Only exact ones are taken, since a prefix would lend its price to a dearer model.
type clause struct {
	Equals string   `json:"equals"`
	Or     []clause `json:"or_"`
}

func (c clause) names() (names []string) {
	if c.Equals != "" {
		names = append(names, c.Equals)
	}
	for _, other := range c.Or {
		names = append(names, other.names()...)
	}
	return names
}

type genaiPrice struct {
	Input      genaiRate `json:"input_mtok"`
	Cached     genaiRate `json:"cache_read_mtok"`
	CacheWrite genaiRate `json:"cache_write_mtok"`
	Output     genaiRate `json:"output_mtok"`
	Reasoning  genaiRate `json:"output_reasoning_mtok"`
	Requests   genaiRate `json:"requests_kcount"`
}

type genaiRate struct {
	Base  float64 `json:"base"`
	Tiers []struct {
		Start int64   `json:"start"`
		Price float64 `json:"price"`
	} `json:"tiers"`
}

// UnmarshalJSON also takes a bare number.
func (r *genaiRate) UnmarshalJSON(data []byte) error {
	type tiered genaiRate
	if data[0] == '{' {
		return json.Unmarshal(data, (*tiered)(r))
	}
	return json.Unmarshal(data, &r.Base)
}

func (c catalogue) addGenAI(source []byte, today string) error {
	var providers []genaiProvider
	_, literal, _ := bytes.Cut(source, []byte("providers: list[Provider] ="))
	if err := json.Unmarshal(pythonToJSON(literal), &providers); err != nil {
		return fmt.Errorf("genai-prices: %w", err)
	}
	for _, p := range providers {
		provider := genaiProviders[p.ID]
		for _, listed := range p.Models {
			if provider == "" || provider == "gemini" && !strings.HasPrefix(listed.ID, "gem") { // The rest are sold by Vertex AI.
				continue
			}
			current, err := currentPrices(listed.Prices, today)
			if err != nil {
				return fmt.Errorf("genai-prices: %s: %w", listed.ID, err)
			}
			for _, name := range append(listed.Match.names(), listed.ID) {
				m := c.at(provider, name)
				m.window = cmp.Or(m.window, listed.Window)
				for _, quoted := range current {
					if quoted.isWhole(name) {
						m.quote(quoted.price())
					}
				}
			}
		}
	}
	return nil
}

// currentPrices gives the price that began last before today, and those of certain hours.
func currentPrices(data json.RawMessage, today string) (current []genaiPrice, err error) {
	if !bytes.HasPrefix(data, []byte("[")) {
		current = make([]genaiPrice, 1)
		return current, json.Unmarshal(data, &current[0])
	}
	var history []struct {
		Constraint struct {
			StartDate string `json:"start_date"`
		} `json:"constraint"`
		Prices genaiPrice `json:"prices"`
	}
	err = json.Unmarshal(data, &history)
	for _, entry := range history {
		switch start := entry.Constraint.StartDate; {
		case start == "":
			current = append(current, entry.Prices)
		case start <= today:
			current = []genaiPrice{entry.Prices}
		}
	}
	return current, err
}

// isWhole is false for a price that is missing a rate, or has a fee that tokens do not measure.
func (g genaiPrice) isWhole(name string) bool {
	paid := g.Input.Base > 0 && (g.Output.Base > 0 || strings.Contains(name, "embed"))
	return g.Requests.Base == 0 && (paid || strings.HasSuffix(name, ":free"))
}

func (g genaiPrice) price() (p price) {
	top := func(r genaiRate) (highest float64) {
		for _, tier := range r.Tiers {
			highest, p.longAbove = max(highest, tier.Price), min(cmp.Or(p.longAbove, tier.Start), tier.Start)
		}
		return highest
	}
	p.short = rates{g.Input.Base, g.Cached.Base, g.CacheWrite.Base, max(g.Output.Base, g.Reasoning.Base)}
	p.long = rates{top(g.Input), top(g.Cached), top(g.CacheWrite), max(top(g.Output), top(g.Reasoning))}
	return p
}

var pythonToken = regexp.MustCompile(`Decimal\('[^']*'\)|datetime\.\w+\([^)]*\)|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\w+[(=]?|,\s*[)\]}]|\)`)

// pythonToJSON rewrites a literal that is made of calls with keyword arguments. Escapes in strings stay as they are written.
func pythonToJSON(literal []byte) []byte {
	quoted := func(text string) string {
		encoded, _ := json.Marshal(text) // any string can be encoded
		return string(encoded)
	}
	return []byte(pythonToken.ReplaceAllStringFunc(string(literal), func(token string) string {
		last := len(token) - 1
		switch {
		case strings.HasPrefix(token, "Decimal("):
			return strings.Split(token, "'")[1]
		case strings.HasPrefix(token, "datetime."):
			var year, month, day int
			_, _ = fmt.Sscanf(token, "datetime.date(%d, %d, %d)", &year, &month, &day) // a time of day is never read
			return fmt.Sprintf(`"%04d-%02d-%02d"`, year, month, day)
		case token[0] == '\'' || token[0] == '"':
			return quoted(token[1:last])
		case token[last] == '(':
			return "{"
		case token[last] == ')':
			return "}"
		case token[last] == '=':
			return quoted(token[:last]) + ":"
		case token[0] == ',':
			return token[last:]
		case token == "None":
			return "null"
		}
		return strings.ToLower(token) // a number, True or False
	}))
}
