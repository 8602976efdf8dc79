package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/orchard/orchard/packs/skill"
)

var searchSchema = skill.SchemaOf[searchArgs]()

// searchBookType implements skill.Skill itself, and so can check more than a schema says.
type searchBookType struct{}

func (searchBookType) Name() string        { return "search_book_type" }
func (searchBookType) Description() string { return "Search the library's books." }
func (searchBookType) Traits() skill.Trait { return 0 }

func (s searchBookType) SpecForLLM() skill.Spec {
	return skill.Spec{Name: s.Name(), Description: s.Description(), ArgsSchema: searchSchema}
}

func (searchBookType) ValidateArgs(raw json.RawMessage) error {
	if err := searchSchema.Validate(raw); err != nil {
		return err
	}
	args, err := readSearchArgs(raw)
	if err == nil && strings.TrimSpace(args.Query) == "" {
		return errors.New("query: give at least one word")
	}
	return err
}

func (searchBookType) Call(_ context.Context, raw json.RawMessage) (json.RawMessage, error) {
	args, err := readSearchArgs(raw)
	if err != nil {
		return nil, err
	}
	found, err := find(args.Query, args.Limit)
	if err != nil {
		return nil, err
	}
	return json.Marshal(found)
}

func readSearchArgs(raw json.RawMessage) (searchArgs, error) {
	args := searchArgs{Limit: 5}
	err := json.Unmarshal(raw, &args)
	return args, err
}
