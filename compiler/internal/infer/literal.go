package infer

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/calendar"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/pattern"
)

// literalArgument warns of a pattern or a time's format that is written out in a method's call, and is wrong.
func (in *inferrer) literalArgument(receiver *Type, param string, e ast.Expr) {
	text, plain := ast.Plain(e)
	var err error
	switch {
	case param == "pattern" && plain:
		_, err = pattern.Compile(text)
	case param == "pattern":
		in.swallowedCount(e)
	case param == "format" && plain:
		err = calendar.CheckFormat(text, receiver.Kind == ir.TypeStr)
	}
	if err != nil {
		in.warn(e, "", "%v", err)
	}
}

// swallowedCount warns of a count such as {4} that a quoted pattern takes for a value to put in.
func (in *inferrer) swallowedCount(e ast.Expr) {
	quoted, ok := e.(*ast.String)
	if !ok {
		return
	}
	for _, hole := range quoted.Holes {
		if count, ok := hole.(*ast.Literal); ok && count.Kind == token.Int {
			in.warn(e, "write the pattern in backticks", "in quotes, {%[1]s} is the text %[1]s and not a count", count.Text)
		}
	}
}
