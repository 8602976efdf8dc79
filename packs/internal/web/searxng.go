package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/orchard/orchard/internal/tool/readable"
)

type searxngAnswer struct {
	Results []struct{ Title, URL, Content string }
	// Unresponsive has an engine's name and what went wrong, for each that failed.
	Unresponsive []json.RawMessage `json:"unresponsive_engines"`
}

func searchSearXNG(ctx context.Context, server, query string) ([]hit, error) {
	address := webURL(server)
	if address == nil {
		return nil, fmt.Errorf("the SearXNG URL, from searxng_url or %s, must be like https://search.example", searxngVariable)
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/search") + "/search"
	parameters := address.Query()
	parameters.Set("q", query)
	parameters.Set("format", "json")
	address.RawQuery = parameters.Encode()
	response, err := get(ctx, address.String())
	if err != nil {
		return nil, err
	}
	err = readable.CheckStatus(response)
	if response.Status == http.StatusForbidden {
		return nil, fmt.Errorf("%w: SearXNG needs json among the search.formats of its settings.yml", err)
	}
	if err != nil {
		return nil, err
	}
	var answer searxngAnswer
	readErr := json.Unmarshal([]byte(response.Text()), &answer)
	var hits []hit
	for _, result := range answer.Results {
		if webURL(result.URL) != nil {
			hits = append(hits, hit{readable.OneLine(result.Title), result.URL, readable.OneLine(result.Content)})
		}
	}
	switch {
	case readErr != nil, answer.Results == nil, hits == nil && len(answer.Results) > 0:
		return nil, fmt.Errorf("%s did not answer with SearXNG's JSON results: it may have blocked the search", address.Host)
	case hits == nil && len(answer.Unresponsive) > 0:
		return nil, fmt.Errorf("SearXNG found nothing, and %d of its engines failed, such as %.200s", len(answer.Unresponsive), answer.Unresponsive[0])
	}
	return hits, nil
}
