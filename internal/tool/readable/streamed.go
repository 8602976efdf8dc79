package readable

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// React streams a page as placeholders, B:n or P:n, and later the hidden parts S:n that its script moves there.
// What shows meanwhile follows its placeholder, up to a comment.

// maxMoves bounds the work. Later parts are shown where they stand.
const maxMoves = 1000

var (
	streamedID = regexp.MustCompile(`^(.*)([BPS]):([0-9a-f]+)$`)
	// boundaries are the comments around what may be replaced. The last closes any of the others.
	boundaries = []string{"$", "$?", "$!", "$~", "/$"}
)

// placeStreamed does what the page's script would have done.
func placeStreamed(root *html.Node) {
	type part struct {
		key  string
		node *html.Node
	}
	var parts []part
	placeholders := map[string]*html.Node{}
	for n := range root.Descendants() {
		switch id := streamedID.FindStringSubmatch(Attribute(n.Attr, "id")); {
		case id == nil:
		case id[2] == "S":
			parts = append(parts, part{id[1] + ":" + id[3], n})
		case n.Data == "template":
			placeholders[id[1]+":"+id[3]] = n
		}
	}
	for i, p := range parts {
		if to := placeholders[p.key]; i < maxMoves && to != nil && to.Parent != nil && !isWithin(to, p.node) {
			replace(to, p.node)
		} else {
			p.node.Attr = nil
		}
	}
}

func isWithin(n, ancestor *html.Node) bool {
	return slices.Contains(slices.Collect(n.Ancestors()), ancestor)
}

func replace(placeholder, part *html.Node) {
	parent := placeholder.Parent
	if before := placeholder.PrevSibling; before != nil && before.Type == html.CommentNode && before.Data == "$?" && !strings.Contains(Attribute(placeholder.Attr, "id"), "P:") {
		removeFallback(placeholder)
	}
	for _, child := range slices.Collect(part.ChildNodes()) {
		part.RemoveChild(child)
		parent.InsertBefore(child, placeholder)
	}
	parent.RemoveChild(placeholder)
}

// removeFallback removes nothing if the closing comment is missing.
func removeFallback(placeholder *html.Node) {
	var fallback []*html.Node
	for n, open := placeholder.NextSibling, 1; n != nil; n = n.NextSibling {
		if n.Type == html.CommentNode && n.Data == "/$" {
			open--
		} else if n.Type == html.CommentNode {
			open++
		}
		if open == 0 {
			for _, shown := range fallback {
				shown.Parent.RemoveChild(shown)
			}
			return
		}
		fallback = append(fallback, n)
	}
}
