package checker

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/value"
)

// eachOutcome visits the expressions that e's value may come from, as they stand or trimmed.
func eachOutcome(e ast.Node, visit func(ast.Node)) {
	switch e := e.(type) {
	case *ast.Block:
		if e != nil && len(e.Stmts) > 0 {
			eachOutcome(e.Stmts[len(e.Stmts)-1], visit)
		}
	case *ast.If:
		for _, branch := range e.Branches {
			eachOutcome(branch.Body, visit)
		}
		eachOutcome(e.Else, visit)
	case *ast.Match:
		for _, arm := range e.Arms {
			eachOutcome(arm.Body, visit)
		}
	case *ast.Call:
		if method, ok := e.Callee.(*ast.Member); ok && (method.Name.Name == "trim" || method.Name.Name == "strip") {
			eachOutcome(method.X, visit)
		} else {
			visit(e)
		}
	default:
		visit(e)
	}
}

// url picks each hole's escaping from the literal text before it.
func (c *checker) url(e ast.Node) {
	s, ok := e.(*ast.String)
	if !ok {
		return
	}
	t, mode := Template{Texts: s.Texts}, value.EscapeHost
	for i, text := range s.Texts[:len(s.Holes)] {
		switch {
		case i == 0 && strings.TrimSpace(text) == "": // it supplies the URL, or its start
			t.Escapes = append(t.Escapes, value.EscapeNone)
			continue
		case mode == value.EscapeHost && strings.Contains(text, "&"):
			mode = value.EscapeQuery
		default:
			mode = mode.After(value.Str(text))
		}
		t.Escapes = append(t.Escapes, mode)
	}
	c.Templates[s] = t
}

const (
	// maxShellTemplate is the longest single argument that Linux passes to a program.
	maxShellTemplate = 128 << 10
	// holeMark stands for a value: it is ordinary text to a shell, and cannot be part of a name.
	holeMark = "…"
)

// shellCommand arranges for each hole of a command to stay one literal word.
func (c *checker) shellCommand(e ast.Node) {
	const hint = `write the values into one literal, as shell("ls {dir}"), which keeps each a single word`
	switch e := e.(type) {
	case *ast.Binary:
		if e.Op == token.Plus {
			c.file.Warn(e.Span, "a shell command built with + is not escaped", hint)
		}
	case *ast.Call:
		if method, ok := e.Callee.(*ast.Member); ok {
			if text, ok := method.X.(*ast.String); ok && len(text.Holes) > 0 {
				c.file.Warn(e.Span, fmt.Sprintf("a shell command that passes through %s is not escaped", method.Name.Name), hint)
			}
		}
	case *ast.Ident:
		if c.Symbols[e].interpolated {
			c.file.Warn(e.Span, fmt.Sprintf("the values interpolated into %q are not escaped for the shell", e.Name), hint)
		}
	case *ast.String:
		if len(e.Holes) > 0 {
			c.shellTemplate(e)
		}
	}
}

func (c *checker) shellTemplate(s *ast.String) {
	command := strings.Join(s.Texts, holeMark)
	if len(command) > maxShellTemplate {
		c.errorf(s, "the shell command is too long: the limit is %d KiB", maxShellTemplate>>10)
		return
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		c.errorf(s, "the shell command does not parse, so its values cannot be quoted: %v", err)
		return
	}
	offsets, end := make([]int, len(s.Holes)), 0
	for i := range offsets {
		offsets[i] = end + len(s.Texts[i])
		end = offsets[i] + len(holeMark)
	}
	t := Template{Texts: slices.Clone(s.Texts)}
	for i, site := range shellSites(script, offsets) {
		before := s.Texts[i]
		backslashes := len(before) - len(strings.TrimRight(before, `\`))
		switch {
		case site.refusal != "" || site.quote == "'":
		case backslashes%2 == 1:
			site.refusal = "right after a backslash"
		case endsInDollar(before):
			site.refusal = "right after a $"
		}
		if site.refusal != "" {
			c.hintf(s.Holes[i], `set a shell variable first, as v={value}; and use "$v" there`,
				"a value cannot be interpolated %s: the shell would not keep it as one literal word", site.refusal)
		}
		// The machine quotes the value, so the template's own quotes close before it and reopen after.
		t.Texts[i] += site.quote
		t.Texts[i+1] = site.quote + t.Texts[i+1]
		t.Escapes = append(t.Escapes, value.EscapeShell)
	}
	c.Templates[s] = t
}

// endsInDollar reports a final $ that no backslash escapes, looking past line continuations.
func endsInDollar(text string) bool {
	for strings.HasSuffix(text, "\\\n") {
		text = text[:len(text)-2]
	}
	rest, found := strings.CutSuffix(text, "$")
	return found && (len(rest)-len(strings.TrimRight(rest, `\`)))%2 == 0
}

// shellSite is where a hole stands: in which quotes, or why no value may go there.
type shellSite struct{ quote, refusal string }

func shellSites(script *syntax.File, offsets []int) []shellSite {
	sites := make([]shellSite, len(offsets))
	for i := range sites {
		sites[i].refusal = "into a shell comment or name"
	}
	type ancestor struct {
		node    syntax.Node
		refusal string
	}
	stack := []ancestor{{}}
	syntax.Walk(script, func(n syntax.Node) bool {
		if n == nil {
			stack = stack[:len(stack)-1]
			return true
		}
		parent := stack[len(stack)-1]
		site := shellSite{refusal: cmp.Or(parent.refusal, shellRefusal(n, parent.node))}
		stack = append(stack, ancestor{n, site.refusal})
		switch n.(type) {
		case *syntax.SglQuoted:
			site.quote = "'"
		case *syntax.Lit:
			if _, quoted := parent.node.(*syntax.DblQuoted); quoted {
				site.quote = `"`
			} else if _, inWord := parent.node.(*syntax.Word); !inWord {
				site.refusal = cmp.Or(site.refusal, "into a shell name or pattern")
			}
		default:
			return true
		}
		for i := sort.SearchInts(offsets, int(n.Pos().Offset())); i < len(offsets) && offsets[i] < int(n.End().Offset()); i++ {
			sites[i] = site
		}
		return true
	})
	return sites
}

// shellRefusal names a construct inside which quotes do not make text literal.
func shellRefusal(n, parent syntax.Node) string {
	if assign, ok := parent.(*syntax.Assign); ok && assign.Index != nil && n == syntax.Node(assign.Index) {
		return "into an array index"
	}
	switch n := n.(type) {
	case *syntax.Redirect:
		if n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc {
			return "into a here-document"
		}
	case *syntax.CmdSubst:
		if n.Backquotes {
			return "between backticks"
		}
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return "into shell arithmetic"
	case *syntax.TestClause:
		return "into [[ ]]"
	case *syntax.ArrayExpr:
		return "into an array"
	case *syntax.ParamExp:
		return "into ${...}"
	case *syntax.SglQuoted:
		if n.Dollar {
			return "into $'...'"
		}
	case *syntax.CallExpr:
		for _, word := range n.Args {
			switch name := word.Lit(); name {
			case "command", "builtin":
			case "eval", "trap":
				return "into the arguments of " + name
			default:
				return ""
			}
		}
	}
	return ""
}
