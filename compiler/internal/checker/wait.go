package checker

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
)

var waitOptions = map[string]ir.TypeKind{"timeout": ir.TypeDuration}

// waitUsage is the hint where one of these words was read as a name, as in ask("Why?"), and the program has no such name.
var waitUsage = map[string]string{
	ast.AskWord:     `to ask a person, write ask "the question" on one line, without brackets`,
	ast.ReceiveWord: `to wait for an event, write receive "its name" on one line, without brackets`,
}

func (c *checker) wait(e *ast.Wait) facts {
	c.perform(e, effect{worldly, "use " + e.Word})
	if e.Word == ast.ReceiveWord {
		c.agent.Config.ReadsOutside = true
	}
	subject := c.expr(e.Subject)
	c.require(e.Subject, subject.Type, typeOf(ir.TypeStr), "%s", e.SubjectName())
	c.warnSecret(e.Subject, subject, e.SubjectName())
	if text, plain := ast.Plain(e.Subject); plain && text == "" {
		c.errorf(e.Subject, "%s is empty", e.SubjectName())
	}
	c.withClause(e.Word, e.With, waitOptions)
	result := c.readAs(e, e.As)
	if !c.finite(result.Type, map[int]bool{}) {
		c.hintf(e.As, "make the field that leads back to it optional", "%s cannot be read from JSON, since no value of it ever ends", c.typeName(result.Type))
	}
	return result
}

// finite reports whether some value of the type can be written down. known has the
// answer for each type met so far, which is no while that type is being looked into.
func (c *checker) finite(t ir.Type, known map[int]bool) bool {
	if t.Optional || t.Kind != ir.TypeRecord {
		return true
	}
	if answer, met := known[t.Def]; met {
		return answer
	}
	known[t.Def] = false
	for _, field := range c.defs[t.Def].Params() {
		if field.Required() && !c.finite(field.Type, known) {
			return false
		}
	}
	known[t.Def] = true
	return true
}
