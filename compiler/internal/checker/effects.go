package checker

import (
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
)

// level orders code by what it may do.
type level uint8

const (
	pure    level = iota // a fn
	worldly              // a tool
	agentic              // a skill or a handler
)

// effect is the most that some code does, as a phrase such as "use gen".
type effect struct {
	level level
	what  string
}

var stateEffect = effect{agentic, "use state"}

func (p *Proc) level() level {
	switch p.Func.Kind {
	case ir.FuncFn:
		return pure
	case ir.FuncTool:
		return worldly
	}
	return agentic
}

func effectOf(s *Symbol) effect {
	switch s.Kind {
	case State, AllState:
		return stateEffect
	case Procedure:
		if s.Proc.level() == pure {
			return effect{}
		}
		return effect{s.Proc.level(), fmt.Sprintf("call the %s %q", s.Proc.Func.Kind, s.Name)}
	case PackTool, MCPTool:
		return effect{worldly, fmt.Sprintf("call the tool %q", s.Name)}
	case Builtin:
		if s.Builtin == ir.BuiltinMin || s.Builtin == ir.BuiltinMax {
			return effect{}
		}
		return effect{worldly, "use " + s.Name}
	case EnvVar:
		return effect{worldly, "read env." + s.Name}
	}
	return effect{}
}

// breach keeps `n = n + 1` on state from being reported twice.
type breach struct {
	proc *Proc
	line int
}

// perform notes that the code being checked has effect e, and reports it if that is not allowed.
func (c *checker) perform(at ast.Node, e effect) {
	if c.proc == nil {
		return
	}
	c.inherit(&e)
	if e.level <= c.proc.level() {
		return
	}
	if e == stateEffect {
		key := breach{c.proc, c.file.Line(at.Range().Start)}
		if c.breaches[key] {
			return
		}
		c.breaches[key] = true
	}
	hint := "make it a skill"
	if e.level == worldly {
		hint = "a fn is pure; make it a tool or a skill"
	}
	c.hintf(at, hint, "%s %q cannot %s", c.proc.Func.Kind, c.proc.Func.Name, e.what)
}

func (c *checker) inherit(e *effect) {
	if e != nil && c.frame != nil && e.level > c.frame.effect.level {
		c.frame.effect = *e
	}
}

// invoke notes that a function value is called here. Its effects were checked where it was written.
func (c *checker) invoke(f facts) {
	c.inherit(f.effect)
	if p := f.param; p != nil && c.proc.level() < agentic {
		p.caller = c.proc
	}
}

// handoff is a function value given as an argument.
type handoff struct {
	file   *source.File
	at     source.Span
	effect *effect
	to     *Param
}

func (c *checker) handOff(at ast.Node, f facts, to *Param) {
	if f.param != nil {
		to.passedBy = append(to.passedBy, f.param)
	}
	if f.effect != nil || f.param != nil {
		c.handoffs = append(c.handoffs, handoff{file: c.file, at: at.Range(), effect: f.effect, to: to})
	}
}

// checkHandoffs reports each function value that reaches a fn or a tool which calls it and may not.
func (c *checker) checkHandoffs() {
	var work []*Param
	for _, h := range c.handoffs {
		work = append(work, h.to)
	}
	spread := map[*Param]*Proc{}
	for len(work) > 0 {
		p := work[len(work)-1]
		work = work[:len(work)-1]
		if p.caller == spread[p] {
			continue
		}
		spread[p] = p.caller
		for _, from := range p.passedBy {
			if from.caller == nil || from.caller.level() > p.caller.level() {
				from.caller = p.caller
				work = append(work, from)
			}
		}
	}
	for _, h := range c.handoffs {
		if p := h.to.caller; p != nil && h.effect != nil && h.effect.level > p.level() {
			message := fmt.Sprintf("%s %q cannot %s, as it would by calling this argument", p.Func.Kind, p.Func.Name, h.effect.what)
			h.file.Error(h.at, message, fmt.Sprintf("make %s a skill", p.Func.Name))
		}
	}
}

func (c *checker) warnSecret(at ast.Node, f facts, sink string) {
	if f.secret {
		c.file.Warn(at.Range(), "a secret from env reaches "+sink, "it shows there as «NAME»; .reveal() gives its text")
	}
}
