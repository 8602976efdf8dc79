package parser

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
)

var (
	fileKeywords   = []string{"agent", "type", "enum", "fn", "use"}
	memberKeywords = []string{"model", "memory", "persona", "knowledge", "policy", "use", "state", "type", "enum", "fn", "tool", "skill", "on"}
	handlerKinds   = []string{"start", "message", "schedule", "file"}
)

// file = { agent | type | enum | fn | use | constant }
func (p *parser) topLevel(file *ast.File) {
	switch t := p.tok(); {
	case t.Kind == token.Agent:
		file.Agents = append(file.Agents, p.agent())
	case t.Kind == token.Let:
		file.Constants = append(file.Constants, p.constant())
	case t.Kind == token.Var || t.Text == "const":
		p.expected("agent, type, enum, fn or use", "a constant is written with let, as in let LIMIT = 10")
	case t.Kind == token.At || slices.Contains(fileKeywords, t.Text):
		n := len(file.Procs)
		p.member(&file.Members)
		if len(file.Procs) > n && file.Procs[n].Kind != token.Fn {
			proc := file.Procs[n]
			p.fail(proc.Name.Span, fmt.Sprintf("a %s must be declared inside an agent", proc.Kind), "")
		}
	case slices.Contains(memberKeywords, t.Text):
		p.fail(t.Span, fmt.Sprintf("'%s' must be declared inside an agent", t.Text), "")
	default:
		p.expected("agent, type, enum, fn or use", p.file.Suggest(t.Text, fileKeywords))
	}
}

// agent = "agent" Name "{" { member } "}"
func (p *parser) agent() *ast.Agent {
	p.advance()
	a := &ast.Agent{Name: p.name("the agent's name")}
	p.bracketed(token.LBrace, mode{}, func() {
		if !p.attempt(func() { p.member(&a.Members) }) {
			p.lostMember = true
		}
	})
	return a
}

// member = config | use | state | type | enum | proc | handler
func (p *parser) member(m *ast.Members) {
	switch p.tok().Kind {
	case token.Model, token.Memory, token.Persona, token.Knowledge, token.Policy:
		p.inConfig = true
		m.Configs = append(m.Configs, p.config())
		p.inConfig = false
	case token.Use:
		m.Uses = append(m.Uses, p.use())
	case token.State:
		p.advance()
		m.States = append(m.States, p.param(p.name("the state's name")))
	case token.Type:
		m.Records = append(m.Records, p.recordDecl())
	case token.Enum:
		m.Enums = append(m.Enums, p.enumDecl())
	case token.At, token.Fn, token.Tool, token.Skill:
		m.Procs = append(m.Procs, p.proc())
	case token.Let:
		p.expected("a member of the agent, such as model, state, tool, skill or on", "a constant goes at the top of the file, outside the agent")
	case token.On:
		m.Handlers = append(m.Handlers, p.handler())
	default:
		p.expected("a member of the agent, such as model, state, tool, skill or on", p.file.Suggest(p.tok().Text, memberKeywords))
	}
}

// config = ( "model" [name] | "memory" | "persona" | "knowledge" | "policy" ) fields
func (p *parser) config() *ast.Config {
	isModel := p.is(token.Model)
	block := &ast.Config{Name: p.word("a block")}
	if isModel && p.tok().IsWord() && p.peek(1).Kind == token.LBrace {
		block.Label = p.name("a name for the model")
	}
	block.Fields = p.fields()
	return block
}

// use = "use" ( pack [fields] | "mcp" "(" expr ")" "as" name [fields] | "env" string | string "as" name )
func (p *parser) use() *ast.Use {
	start := p.advance().Start
	u := &ast.Use{}
	switch t := p.tok(); {
	case t.Kind == token.String:
		u.Kind, u.Target = ast.UseImport, p.stringLiteral()
		p.expect(token.As)
		u.Name = p.name("a name for the import")
	case t.Text == "env":
		p.advance()
		u.Kind, u.Target = ast.UseEnv, p.stringLiteral()
	case t.Text == "mcp":
		p.advance()
		u.Kind, u.Target = ast.UseMCP, p.group()
		p.expect(token.As)
		u.Name = p.name("a name for the server")
	default:
		u.Name = p.word("a pack, mcp(...), env or a file to import")
	}
	if (u.Kind == ast.UsePack || u.Kind == ast.UseMCP) && p.is(token.LBrace) {
		u.Options = p.fields()
	}
	u.Span = p.from(start)
	return u
}

// type = "type" Name "{" { annotations name ":" Type ["=" expr] } "}"
func (p *parser) recordDecl() *ast.RecordDecl {
	p.advance()
	d := &ast.RecordDecl{Name: p.name("the type's name")}
	p.bracketed(token.LBrace, mode{}, func() {
		annotations := p.annotations()
		field := p.param(p.word("a field name"))
		field.Annotations, d.Fields = annotations, append(d.Fields, field)
	})
	return d
}

// enum = "enum" Name "{" { name ["(" params ")"] } "}"
func (p *parser) enumDecl() *ast.EnumDecl {
	p.advance()
	d := &ast.EnumDecl{Name: p.name("the enum's name")}
	p.bracketed(token.LBrace, mode{}, func() {
		v := &ast.Variant{Name: p.name("a variant")}
		if p.is(token.LParen) {
			p.parenthesized(func() { v.Payload = append(v.Payload, p.param(p.word("a field name"))) })
		}
		d.Variants = append(d.Variants, v)
	})
	return d
}

// param = name ":" Type ["=" expr]
func (p *parser) param(name *ast.Ident) *ast.Param {
	if !p.accept(token.Colon) {
		p.expected(fmt.Sprintf("':' and a type after %.40q", name.Name), "")
	}
	param := &ast.Param{Name: name, Type: p.typ()}
	if p.accept(token.Assign) {
		param.Default = p.expr()
	}
	return param
}

func (p *parser) params() (params []*ast.Param) {
	p.parenthesized(func() { params = append(params, p.param(p.name("a parameter name"))) })
	return params
}

// annotations = { "@" name ["(" args ")"] }
func (p *parser) annotations() (all []*ast.Annotation) {
	for p.accept(token.At) {
		a := &ast.Annotation{Name: p.word("an annotation")}
		if p.is(token.LParen) {
			a.Args = p.args()
		}
		all = append(all, a)
	}
	return all
}

// proc = annotations ("fn"|"tool"|"skill") name "(" params ")" ["->" Type] block
func (p *parser) proc() *ast.Proc {
	first := p.tok()
	proc := &ast.Proc{Annotations: p.annotations()}
	if !p.is(token.Fn) && !p.is(token.Tool) && !p.is(token.Skill) {
		p.fail(first.Span, "an annotation must be followed by a fn, a tool or a skill", "")
	}
	proc.Kind = p.advance().Kind
	proc.Name = p.name("the " + proc.Kind.String() + "'s name")
	proc.Params = p.params()
	p.body(proc)
	return proc
}

// handler = "on" kind "(" params or schedule ")" ["in" string] ["->" Type] block
func (p *parser) handler() *ast.Proc {
	p.advance()
	h := &ast.Proc{Kind: token.On, Name: p.word("start, message, schedule or file")}
	switch kind := h.Name.Name; kind {
	case "schedule":
		h.Schedule = p.args()
	case "start", "message":
		h.Params = p.params()
	case "file":
		h.Params = p.params()
		p.expect(token.In)
		h.Watch = p.stringLiteral()
	default:
		p.fail(h.Name.Span, fmt.Sprintf("unknown handler %.40q: expected start, message, schedule or file", kind), p.file.Suggest(kind, handlerKinds))
	}
	p.body(h)
	return h
}

func (p *parser) body(proc *ast.Proc) {
	if p.accept(token.Arrow) {
		proc.Result = p.typ()
	}
	before := p.failures
	p.assigned = map[string]bool{}
	proc.Assigned = p.assigned
	proc.Body = p.block()
	proc.Broken = p.failures > before
}

// Type = [name "."] Name ["<" Type {"," Type} ">"] ["?"]
func (p *parser) typ() *ast.Type {
	t := &ast.Type{}
	if p.is(token.Null) {
		t.Name = p.word("a type")
	} else {
		t.Name = p.name("a type")
	}
	start := t.Name.Start
	if p.accept(token.Dot) {
		t.Module, t.Name = t.Name, p.word("a type")
	}
	if p.accept(token.Less) {
		p.nest()
		t.Args = append(t.Args, p.typ())
		for p.accept(token.Comma) && !p.is(token.Greater) {
			t.Args = append(t.Args, p.typ())
		}
		p.closeTypeArgs()
		p.depth--
	}
	t.Optional = p.accept(token.Question)
	t.Span = p.from(start)
	return t
}

// closeTypeArgs reads ">", which in `list<int>= x` is the first half of a token.
func (p *parser) closeTypeArgs() {
	if t := p.tok(); t.Kind == token.GreaterEq {
		t.Kind, t.Text = token.Assign, "="
		t.Start++
		return
	}
	p.expect(token.Greater)
}
