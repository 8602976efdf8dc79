package readable

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

const (
	maxTags      = 200_000
	maxAttribute = 8 << 10
)

var (
	// unseen elements hold raw text that a browser does not show in the page.
	unseen = strings.Fields("script style title iframe noembed noframes")
	// The parser opens these again in each later paragraph until they are closed, so a few can become millions.
	formatting = strings.Fields("b big code em font i nobr s small strike strong tt u")
	// verbatim elements would have the parser take escaped text literally.
	verbatim = strings.Fields("xmp plaintext")
	blocks   = strings.Fields(`address article aside blockquote br button caption dd details div dl dt fieldset figcaption
		figure footer form h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section summary table td th tr ul`)
	keptAttributes = strings.Fields("aria-hidden aria-modal class display encoding hidden href id itemprop rel role shadowrootmode style")
)

// simplified is a page after one pass over its tokens, which takes linear time whatever the markup.
type simplified struct {
	title  string
	markup strings.Builder // without scripts, or anything that the parser would multiply
	flat   strings.Builder // the text alone, for a page that cannot be made into a tree
	tags   int
}

func simplify(page string) *simplified {
	s := new(simplified)
	tokens := html.NewTokenizer(strings.NewReader(page))
	inside, drawings := "", 0
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			s.text(token.Data, inside, drawings > 0)
		case html.CommentToken:
			if slices.Contains(boundaries, token.Data) && s.tags < maxTags {
				s.tags++
				s.markup.WriteString(token.String())
			}
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			inside = ""
			switch {
			case token.Type == html.SelfClosingTagToken, token.Data == "noscript": // XHTML's <script/>; and we run no scripts
				tokens.NextIsNotRawText()
			case token.Type == html.StartTagToken:
				inside = token.Data
			}
			if token.Data == "svg" && token.Type == html.StartTagToken {
				drawings++
			} else if token.Data == "svg" && token.Type == html.EndTagToken {
				drawings = max(drawings-1, 0)
			}
			s.tag(token)
		}
	}
	return s
}

func (s *simplified) text(text, inside string, inDrawing bool) {
	if inside == "title" && s.title == "" && !inDrawing {
		s.title = OneLine(text)
	}
	if !slices.Contains(unseen, inside) {
		s.markup.WriteString(html.EscapeString(text))
		s.flat.WriteString(text)
	}
}

func (s *simplified) tag(tag html.Token) {
	isBlock := slices.Contains(blocks, tag.Data)
	if isBlock {
		s.flat.WriteByte('\n')
	}
	s.tags++
	if s.tags > maxTags {
		return
	}
	switch {
	case slices.Contains(unseen, tag.Data), tag.Data == "noscript":
		return
	case slices.Contains(formatting, tag.Data):
		tag.Data = "span"
	case slices.Contains(verbatim, tag.Data):
		tag.Data = "pre"
	}
	tag.Attr = slices.DeleteFunc(tag.Attr, func(a html.Attribute) bool {
		return !slices.Contains(keptAttributes, a.Key) || len(a.Val) > maxAttribute
	})
	s.markup.WriteString(tag.String())
	if isBlock && tag.Type == html.EndTagToken {
		s.markup.WriteByte(' ') // or the words on both sides would be joined
	}
}

func (s *simplified) tree() (*html.Node, error) {
	if s.tags > maxTags {
		return nil, fmt.Errorf("the page has more than %d tags", maxTags)
	}
	return html.Parse(strings.NewReader(s.markup.String()))
}

func (s *simplified) flatText() string {
	var text strings.Builder
	for line := range strings.Lines(s.flat.String()) {
		line = OneLine(line)
		if line != "" {
			text.WriteString(line + "\n")
		}
	}
	return strings.TrimSpace(text.String())
}

// Parse gives the tree of a page's text, links and classes, in time and memory that its size bounds.
func Parse(page string) (*html.Node, error) { return simplify(page).tree() }

// Attribute gives the value of an attribute, or "".
func Attribute(attributes []html.Attribute, key string) string {
	for _, a := range attributes {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// OneLine makes each run of white space one space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
