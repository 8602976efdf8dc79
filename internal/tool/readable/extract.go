package readable

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"codeberg.org/readeck/go-readability/v2"
	"codeberg.org/readeck/go-readability/v2/render"
	"golang.org/x/net/html"
)

const (
	// Readability cannot be stopped, so it is not started on a tree that weighs more than this.
	maxWeight   = 100_000_000
	articleWait = 10 * time.Second
	// An article that is this short, and a tenth of the page at most, is a stray paragraph on a page of links.
	shortArticle = 250
)

var hidingStyle = regexp.MustCompile(`(?i)(^|[;\s])(display\s*:\s*none|visibility\s*:\s*hidden)`)

// extract gives a page's title, and its article or else all its visible text.
func extract(ctx context.Context, page string, address *url.URL) (title, text string) {
	simple := simplify(page)
	root, err := simple.tree()
	if err != nil {
		return simple.title, simple.flatText()
	}
	removeHidden(root)
	visible := strings.TrimSpace(render.InnerText(root))
	if weight(root, 1) > maxWeight {
		return simple.title, visible
	}
	main := article(ctx, root, address)
	if len(main) < shortArticle && len(main)*10 <= len(visible) {
		return simple.title, visible
	}
	return simple.title, main
}

func removeHidden(parent *html.Node) {
	for _, n := range slices.Collect(parent.ChildNodes()) {
		if isHidden(n) {
			parent.RemoveChild(n)
		} else {
			removeHidden(n)
		}
	}
}

func isHidden(n *html.Node) bool {
	if n.Type != html.ElementNode || n.Data == "html" || n.Data == "body" { // which a script would soon show
		return false
	}
	return n.Data == "template" || slices.ContainsFunc(n.Attr, func(a html.Attribute) bool {
		return a.Key == "hidden" && a.Val != "until-found" || a.Key == "style" && hidingStyle.MatchString(a.Val)
	})
}

// weight estimates readability's work, which reads a node again for each of its ancestors.
func weight(n *html.Node, depth int64) int64 {
	total := depth * (depth + int64(len(n.Data)))
	for _, a := range n.Attr {
		total += 10 * int64(len(a.Val)) // they are searched with regular expressions
	}
	for child := range n.ChildNodes() {
		total += weight(child, depth+1)
	}
	return total
}

// article gives the main text, or "" if it finds none in time. It takes the tree over.
func article(ctx context.Context, root *html.Node, address *url.URL) string {
	found := make(chan string, 1)
	go func() {
		var text string
		defer func() {
			_ = recover() // a page that trips the library still has its visible text
			found <- text
		}()
		parser := readability.NewParser()
		if main, err := parser.ParseAndMutate(root, address); err == nil && main.Node != nil {
			text = strings.TrimSpace(render.InnerText(main.Node))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, articleWait)
	defer cancel()
	select {
	case text := <-found:
		return text
	case <-ctx.Done():
		return ""
	}
}
