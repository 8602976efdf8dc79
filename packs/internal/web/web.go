// Package web is the pack that reads pages and searches for them.
package web

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/readable"
	"github.com/orchard/orchard/packs/skill"
)

const searxngVariable = "ORCH_SEARXNG_URL"

type options struct {
	SearXNG string `json:"searxng_url,omitempty" jsonschema:"A SearXNG server to search with, in place of DuckDuckGo."`
}

// Pack gives the web pack.
func Pack() skill.Pack {
	return skill.Pack{Name: "web", Options: skill.SchemaOf[options](), Skills: []skill.Skill{
		skill.Func("fetch_page", "Read a web page. Gives its title and its main text, without markup.", fetchPage, skill.External),
		skill.Func("web_search", "Search the web. Gives the title, URL and a snippet of each result.", searchWith(duckDuckGoURL), skill.External),
		skill.Func("fetch_file", "Download an image or a PDF, to look at it.", fetchFile, skill.External),
	}}
}

type pageArguments struct {
	URL string `json:"url" jsonschema:"An http or https URL."`
}

func fetchPage(ctx context.Context, args pageArguments) (readable.Page, error) {
	return readable.Fetch(ctx, egress.For(ctx), args.URL)
}

type searchArguments struct {
	Query      string `json:"query" jsonschema:"What to search for."`
	MaxResults int    `json:"max_results" jsonschema:"The most results to give." default:"5"`
}

type hit struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

type found struct {
	Results []hit `json:"results"`
}

func searchWith(duckDuckGo string) func(context.Context, searchArguments) (found, error) {
	return func(ctx context.Context, args searchArguments) (found, error) {
		if strings.TrimSpace(args.Query) == "" {
			return found{}, errors.New("the query is empty")
		}
		if args.MaxResults < 1 {
			return found{}, errors.New("max_results must be 1 or more")
		}
		settings, err := skill.Options[options](ctx)
		if err != nil {
			return found{}, err
		}
		var hits []hit
		if server := cmp.Or(settings.SearXNG, os.Getenv(searxngVariable)); server != "" {
			hits, err = searchSearXNG(ctx, server, args.Query)
		} else {
			hits, err = searchDuckDuckGo(ctx, duckDuckGo, args.Query)
		}
		return found{firstDistinct(hits, args.MaxResults)}, err
	}
}

func firstDistinct(hits []hit, most int) []hit {
	kept, seen := []hit{}, map[string]bool{}
	for _, h := range hits {
		if len(kept) < most && !seen[h.URL] {
			kept, seen[h.URL] = append(kept, h), true
		}
	}
	return kept
}

func get(ctx context.Context, address string) (*egress.Response, error) {
	return egress.For(ctx).Do(ctx, egress.Request{URL: address, Timeout: readable.Timeout})
}

// webURL parses an http or https URL, and gives nil for anything else.
func webURL(text string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}
