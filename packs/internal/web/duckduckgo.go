package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"codeberg.org/readeck/go-readability/v2/render"
	"golang.org/x/net/html"

	"github.com/orchard/orchard/internal/tool/readable"
)

const (
	duckDuckGoURL = "https://html.duckduckgo.com/html/"
	useSearXNG    = "set " + searxngVariable + " or the option searxng_url to search with SearXNG"
)

var (
	errBlocked = errors.New("DuckDuckGo blocked the search as coming from a robot: try later, or " + useSearXNG)
	errChanged = errors.New("DuckDuckGo's answer is not a page of results, so its markup may have changed: " + useSearXNG)
)

func searchDuckDuckGo(ctx context.Context, endpoint, query string) ([]hit, error) {
	response, err := get(ctx, endpoint+"?q="+url.QueryEscape(query))
	if err != nil {
		return nil, err
	}
	// Its challenge comes with a 202.
	if slices.Contains([]int{http.StatusAccepted, http.StatusForbidden, http.StatusTooManyRequests}, response.Status) {
		return nil, fmt.Errorf("%w (status %d)", errBlocked, response.Status)
	}
	if err := readable.CheckStatus(response); err != nil {
		return nil, err
	}
	return readResults(response.Text())
}

func readResults(page string) ([]hit, error) {
	root, err := readable.Parse(page)
	if err != nil {
		return nil, errChanged
	}
	var hits []hit
	for _, result := range withClass(root, "result") {
		links := withClass(result, "result__a")
		if len(links) == 0 || hasClass(result, "result--ad", "result--no-result") {
			continue
		}
		if target := destination(readable.Attribute(links[0].Attr, "href")); target != "" {
			hits = append(hits, hit{Title: firstText(links), URL: target, Snippet: firstText(withClass(result, "result__snippet"))})
		}
	}
	switch {
	case hits != nil:
		return hits, nil
	case withClass(root, "anomaly-modal__title", "anomaly-modal__modal") != nil:
		return nil, errBlocked
	case withClass(root, "no-results", "result--no-result") != nil:
		return nil, nil
	}
	return nil, errChanged
}

// destination gives the page that a result's link leads to, or "" for an advertisement or a link that is not to the web.
func destination(href string) string {
	if strings.HasPrefix(href, "//") {
		href = "https:" + href
	} else if strings.HasPrefix(href, "/") {
		href = "https://duckduckgo.com" + href
	}
	link := webURL(href)
	if isOwn(link, "/l/") {
		href = link.Query().Get("uddg")
		link = webURL(href)
	}
	if link == nil || isOwn(link, "/y.js") {
		return ""
	}
	return href
}

func isOwn(link *url.URL, path string) bool {
	return link != nil && link.Path == path && strings.HasSuffix("."+link.Hostname(), ".duckduckgo.com")
}

// withClass finds the outermost elements below n that have one of the classes.
func withClass(n *html.Node, classes ...string) (all []*html.Node) {
	for child := range n.ChildNodes() {
		if hasClass(child, classes...) {
			all = append(all, child)
		} else {
			all = append(all, withClass(child, classes...)...)
		}
	}
	return all
}

func hasClass(n *html.Node, classes ...string) bool {
	return slices.ContainsFunc(strings.Fields(readable.Attribute(n.Attr, "class")), func(c string) bool { return slices.Contains(classes, c) })
}

func firstText(nodes []*html.Node) string {
	if len(nodes) == 0 {
		return ""
	}
	return readable.OneLine(render.InnerText(nodes[0]))
}
