package main

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

type key struct{ provider, name string }

type catalogue map[key]*model

type model struct {
	price *price // nil if it is not known
	facts
}

// facts has "yes" or "no" for what a source says, and nothing where none does.
type facts struct {
	window, maxOutput     int64
	reasons, images, pdfs string
}

// rates are dollars for a million tokens.
type rates struct{ input, cached, cacheWrite, output float64 }

type price struct {
	short, long rates
	longAbove   int64
}

func (c catalogue) at(provider, name string) *model {
	k := key{provider, name}
	if c[k] == nil {
		c[k] = &model{}
	}
	return c[k]
}

// quote takes a source's price. Where sources differ the higher rate stays, so that a cap is kept by either.
func (m *model) quote(p price) {
	p.long = p.long.atLeast(p.short)
	if known := m.price; known != nil {
		p.short, p.long = p.short.atLeast(known.short), p.long.atLeast(known.long)
		p.longAbove = min(cmp.Or(p.longAbove, known.longAbove), cmp.Or(known.longAbove, p.longAbove))
	}
	m.price = &p
}

func (r rates) atLeast(o rates) rates {
	return rates{max(r.input, o.input), max(r.cached, o.cached), max(r.cacheWrite, o.cacheWrite), max(r.output, o.output)}
}

// String charges as plain input what has no rate of its own.
func (r rates) String() string {
	var shown []string
	for _, rate := range []float64{r.input, cmp.Or(r.cached, r.input), max(r.cacheWrite, r.input), r.output} {
		// A millionth is the least that the ledger counts. The margin forgives the error of floats.
		shown = append(shown, strconv.FormatFloat(max(0, math.Ceil(rate*1e6-1e-3))/1e6, 'f', -1, 64))
	}
	return strings.Join(shown, "/")
}

// row gives the columns after the name, without the empty ones at the end.
func (m *model) row() string {
	count := func(n int64) string { return strings.TrimPrefix(strconv.FormatInt(n, 10), "0") }
	var short, long, longAbove string
	if m.price != nil {
		short = m.price.short.String()
		if m.price.longAbove > 0 {
			long, longAbove = m.price.long.String(), count(m.price.longAbove)
		}
	}
	columns := []string{short, long, longAbove, count(m.window), count(m.maxOutput), m.reasons, m.images, m.pdfs}
	return strings.TrimRight(strings.Join(columns, "\t"), "\t")
}

// makers gives, for the start of a name at OpenRouter, the provider that makes the model.
var makers = map[string]string{"openai": "openai", "anthropic": "anthropic", "google": "gemini"}

var snapshotDate = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// describeResold fills in what is missing of a model from what is known of it under its maker's name, or without its date.
func (c catalogue) describeResold() {
	own := map[key]facts{}
	for k, m := range c {
		own[k] = m.facts
	}
	for k, m := range c {
		original := key{k.provider, snapshotDate.ReplaceAllString(k.name, "")}
		switch maker, name, _ := strings.Cut(k.name, "/"); {
		case k.provider == "azure":
			original = key{"openai", k.name}
		case k.provider == "openrouter" && makers[maker] != "":
			name, _, _ = strings.Cut(name, ":")
			if maker == "anthropic" {
				name = strings.ReplaceAll(name, ".", "-")
			}
			original = key{makers[maker], name}
		}
		known := own[original]
		m.window, m.maxOutput = cmp.Or(m.window, known.window), cmp.Or(m.maxOutput, known.maxOutput)
		m.reasons, m.images, m.pdfs = cmp.Or(m.reasons, known.reasons), cmp.Or(m.images, known.images), cmp.Or(m.pdfs, known.pdfs)
	}
}
