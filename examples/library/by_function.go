package main

import (
	"context"

	"github.com/orchard/orchard/packs/skill"
)

type searchArgs struct {
	Query string `json:"query" jsonschema:"Part of a title or of an author's name."`
	Limit int    `json:"limit" jsonschema:"The most books to give." default:"5"`
}

var searchBookFunc = skill.Func("search_book_func", "Search the library's books.",
	func(_ context.Context, args searchArgs) ([]book, error) {
		return find(args.Query, args.Limit)
	})
