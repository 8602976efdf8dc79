package main

import (
	"errors"
	"strings"
)

type book struct {
	Title  string `json:"title"`
	Author string `json:"author"`
	Year   int    `json:"year"`
}

var shelf = []book{
	{"Emma", "Jane Austen", 1815},
	{"Persuasion", "Jane Austen", 1817},
	{"Frankenstein", "Mary Shelley", 1818},
	{"Middlemarch", "George Eliot", 1871},
}

// find stands where a team would query its own database.
func find(query string, limit int) ([]book, error) {
	if limit < 1 {
		return nil, errors.New("limit must be 1 or more")
	}
	found := []book{}
	for _, b := range shelf {
		if len(found) < limit && strings.Contains(strings.ToLower(b.Title+" "+b.Author), strings.ToLower(query)) {
			found = append(found, b)
		}
	}
	return found, nil
}
