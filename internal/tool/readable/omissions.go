package readable

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Readability looks for one article. On a page of products, plans or listings it keeps the longest section and drops the rest.

var (
	navigationTags  = strings.Fields("nav footer")
	navigationRoles = strings.Fields("navigation contentinfo")
	marginTags      = strings.Fields("a aside button header h1")
	marginRoles     = strings.Fields("banner complementary dialog")
	marginNames     = regexp.MustCompile(`(?i)sidebar|comment|footer|breadcrumb|cookie|consent|share|related|advert|newsletter|navbar`)

	price = regexp.MustCompile(`(?:\p{Sc}|\b(?:` + currencies + `))[\s\p{Zs}]*\d|\d[\s\p{Zs}]*(?:\p{Sc}|[円元원]|zł|Kč|(?:` + currencies + `)\b)`)
)

const currencies = `USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr\.?|Rs\.?`

// piece is a text node of the page, outside its navigation.
type piece struct {
	text     string
	marginal bool // it is a link, or in a part that an article does without
}

func piecesOf(pieces []piece, n *html.Node, marginal bool) []piece {
	role := Attribute(n.Attr, "role")
	switch {
	case n.Type == html.TextNode:
		return append(pieces, piece{OneLine(n.Data), marginal})
	case slices.Contains(navigationTags, n.Data), slices.Contains(navigationRoles, role):
		return pieces
	case n.Data != "html" && n.Data != "body" && n.Data != "main":
		marginal = marginal || slices.Contains(marginTags, n.Data) || slices.Contains(marginRoles, role) ||
			marginNames.MatchString(Attribute(n.Attr, "class")+" "+Attribute(n.Attr, "id"))
	}
	for child := range n.ChildNodes() {
		pieces = piecesOf(pieces, child, marginal)
	}
	return pieces
}

// omitsContent reports whether an article leaves out a price, or other content that comes to a tenth of its own length.
func omitsContent(article *html.Node, page []piece) bool {
	kept, length := map[string]int{}, 0
	for n := range article.Descendants() {
		if n.Type == html.TextNode {
			text := OneLine(n.Data)
			kept[text]++
			length += len(text)
		}
	}
	var omitted strings.Builder
	content := 0
	for _, p := range page {
		if kept[p.text] > 0 {
			kept[p.text]--
			continue
		}
		omitted.WriteString(p.text + " ")
		if !p.marginal {
			content += len(p.text)
		}
	}
	return content*10 > length || price.MatchString(omitted.String())
}
