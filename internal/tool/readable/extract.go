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
	"golang.org/x/net/html/atom"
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
	placeStreamed(root)
	removeHidden(root)
	visible := strings.TrimSpace(render.InnerText(root))
	if len(visible) < shortArticle {
		// A page that hides nearly all its text is waiting for a script to show it.
		if all := simple.flatText(); len(all) >= max(2*shortArticle, 10*len(visible)) {
			return simple.title, all
		}
	}
	if weight(root, 1) > maxWeight {
		return simple.title, visible
	}
	pieces := piecesOf(nil, root, false)
	found := article(ctx, root, address)
	if found == nil || omitsContent(found, pieces) {
		return simple.title, visible
	}
	main := strings.TrimSpace(render.InnerText(found))
	if len(main) < shortArticle && len(main)*10 <= len(visible) {
		return simple.title, visible
	}
	return simple.title, main
}

func removeHidden(parent *html.Node) {
	for _, n := range slices.Collect(parent.ChildNodes()) {
		if n.Data == "template" && Attribute(n.Attr, "shadowrootmode") != "" { // which a browser shows
			n.Data, n.DataAtom = "div", atom.Div
		}
		if isHidden(n) {
			parent.RemoveChild(n)
		} else {
			removeHidden(n)
		}
	}
}

func isHidden(n *html.Node) bool {
	if n.Type == html.CommentNode {
		return true
	}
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

// article gives the main part, or nil if it finds none in time. It takes the tree over.
func article(ctx context.Context, root *html.Node, address *url.URL) *html.Node {
	found := make(chan *html.Node, 1)
	go func() {
		var node *html.Node
		defer func() {
			_ = recover() // a page that trips the library still has its visible text
			found <- node
		}()
		parser := readability.NewParser()
		if main, err := parser.ParseAndMutate(root, address); err == nil {
			node = main.Node
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, articleWait)
	defer cancel()
	select {
	case node := <-found:
		return node
	case <-ctx.Done():
		return nil
	}
}
