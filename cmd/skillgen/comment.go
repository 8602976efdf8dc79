package main

import (
	"go/ast"
	"go/token"
	"regexp"
	"strings"
)

// entry = name [ "(default " text ")" ] ":" description
var (
	entry       = regexp.MustCompile(`^(?:[-*] +)?([\pL\d_]+)(?: \(default:? (.*?)\))?:\s*(.*)$`)
	goDirective = regexp.MustCompile(`^//[a-z0-9]+:[a-z0-9]`)
	heading     = regexp.MustCompile(`^[A-Z]\w*:$`)
)

type docLine struct {
	at     token.Pos
	indent int
	text   string
}

func docLines(doc *ast.CommentGroup) (lines []docLine) {
	for _, comment := range doc.List {
		if goDirective.MatchString(comment.Text) {
			continue
		}
		body := comment.Text[2:]
		if comment.Text[1] == '*' {
			body = strings.TrimSuffix(body, "*/")
		}
		for line := range strings.SplitSeq(body, "\n") {
			line = strings.ReplaceAll(strings.TrimPrefix(line, " "), "\t", "    ")
			lines = append(lines, docLine{comment.Pos(), len(line) - len(strings.TrimLeft(line, " ")), strings.TrimSpace(line)})
		}
	}
	return lines
}

func (g *generator) readDoc(f *function, doc *ast.CommentGroup) {
	lines := docLines(doc)
	for _, line := range lines {
		if line.text == "Args:" || line.text == "" && f.description != "" {
			break
		}
		f.description = strings.TrimSpace(f.description + " " + line.text)
	}
	if f.description == "" {
		g.errorf(f.at, "%s needs a doc comment: its first paragraph tells the model what the skill is for", f.goName)
	}
	for i, line := range lines {
		if line.text == "Args:" {
			g.readArgs(f, argsBlock(lines[i+1:]))
		}
	}
}

// argsBlock gives the entries' lines: those that stay indented or, if the first is not, its paragraph.
func argsBlock(lines []docLine) (block []docLine) {
	for _, line := range lines {
		if block != nil && block[0].indent == 0 && line.text == "" {
			break
		}
		if line.text == "" {
			continue
		}
		if line.indent == 0 && (heading.MatchString(line.text) || block != nil && block[0].indent > 0) {
			break
		}
		block = append(block, line)
	}
	return block
}

func (g *generator) readArgs(f *function, block []docLine) {
	last := new(parameter)
	for _, line := range block {
		if line.indent > block[0].indent {
			last.description = strings.TrimSpace(last.description + " " + line.text)
			continue
		}
		parts := entry.FindStringSubmatch(line.text)
		if parts == nil {
			g.errorf(line.at, `an Args entry is "name: description" or "name (default VALUE): description"; indent a line further to continue one`)
			continue
		}
		p := f.parameter(parts[1])
		if p == nil {
			g.errorf(line.at, "Args names %s, which is not an argument of %s", parts[1], f.goName)
			continue
		}
		if p.described {
			g.errorf(line.at, "Args names %s twice", parts[1])
		}
		last, p.described, p.description = p, true, parts[3]
		if parts[2] != "" {
			p.fallback = &parts[2]
		}
	}
}
