// Package memory is the pack that keeps an agent's facts.
package memory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/cases"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

// Past these a store could refuse a fact on every attempt; PostgreSQL cannot index a much longer key.
const (
	maxKeyBytes   = 2 << 10
	maxValueBytes = 16 << 20
)

// Pack gives the memory pack.
func Pack() skill.Pack {
	return skill.Pack{Name: "memory", Skills: registry.Mark("", ir.Traits{Memory: true},
		skill.Func("remember", "Store a fact for later turns, replacing any fact with the same key.", remember, skill.Writes),
		skill.Func("recall", "Find the stored facts whose key or value contains a text, ignoring case.", recall, skill.External),
		skill.Func("forget", "Remove the stored fact with exactly this key.", forget, skill.Writes),
	)}
}

func factsOf(ctx context.Context) (toolenv.Facts, error) {
	facts := toolenv.From(ctx).Facts
	if facts == nil {
		return nil, errors.New("this call has no memory to use")
	}
	return facts, nil
}

type rememberArgs struct {
	Key   string          `json:"key" jsonschema:"A short name for the fact."`
	Value json.RawMessage `json:"value" jsonschema:"The fact, which is stored as text."`
}

type remembered struct {
	Key string `json:"remembered"`
}

func remember(ctx context.Context, args rememberArgs) (remembered, error) {
	facts, err := factsOf(ctx)
	if err != nil {
		return remembered{}, err
	}
	parsed, err := value.ParseExact(args.Value)
	if err != nil {
		return remembered{}, err
	}
	text, err := value.Text(parsed)
	switch {
	case err != nil:
		return remembered{}, err
	case len(args.Key) > maxKeyBytes:
		return remembered{}, fmt.Errorf("a fact's key may have %d bytes at most, and this has %d", maxKeyBytes, len(args.Key))
	case len(text) > maxValueBytes:
		return remembered{}, fmt.Errorf("a fact's value may have %d MiB at most", maxValueBytes>>20)
	}
	return remembered{args.Key}, toolenv.Transient(facts.Remember(ctx, args.Key, text))
}

type recallArgs struct {
	Query *string `json:"query" jsonschema:"The text to look for. Leave it out for every fact." default:""`
}

type recalled struct {
	Facts map[string]string `json:"facts"` // which encoding/json sorts by key
}

func recall(ctx context.Context, args recallArgs) (recalled, error) {
	facts, err := factsOf(ctx)
	if err != nil {
		return recalled{}, err
	}
	all, err := facts.All(ctx)
	if err != nil {
		return recalled{}, toolenv.Transient(err)
	}
	fold := cases.Fold()
	query := fold.String(*args.Query)
	found := map[string]string{}
	for _, fact := range all {
		if strings.Contains(fold.String(fact.Key), query) || strings.Contains(fold.String(fact.Value), query) {
			found[fact.Key] = fact.Value
		}
	}
	return recalled{found}, nil
}

type forgetArgs struct {
	Key string `json:"key" jsonschema:"The key of the fact."`
}

type forgotten struct {
	Existed bool `json:"forgotten"`
}

func forget(ctx context.Context, args forgetArgs) (forgotten, error) {
	facts, err := factsOf(ctx)
	if err != nil {
		return forgotten{}, err
	}
	existed, err := facts.Forget(ctx, args.Key)
	return forgotten{existed}, toolenv.Transient(err)
}
