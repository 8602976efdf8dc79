package checker

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

var (
	genOptions      = map[string]ir.TypeKind{"temperature": ir.TypeFloat, "max_tokens": ir.TypeInt, "context": ir.TypeAny, "files": ir.TypeList, "model": ir.TypeStr, "effort": ir.TypeStr}
	delegateOptions = map[string]ir.TypeKind{
		"tools": ir.TypeList, "max_steps": ir.TypeInt, "tool_calls": ir.TypeInt, "budget": ir.TypeAny, "on_limit": ir.TypeStr, "files": ir.TypeList,
		"model": ir.TypeStr, "effort": ir.TypeStr,
	}
	limitActions = []string{"stop", "throw"}
)

func (c *checker) ask(e *ast.Ask) facts {
	c.perform(e, effect{agentic, "use " + e.Kind.String()})
	if c.proc != nil && c.proc.level() == agentic {
		if a := c.agent; !a.hasModel && !a.Config.UsesModel {
			c.hintf(e, `add one, such as model { provider: mock, name: "echo" }`, "%s needs a model, but the agent %s has no model block", e.Kind, a.Config.Name)
		}
		c.agent.Config.UsesModel = true
		c.proc.delegates = c.proc.delegates || e.Kind == token.Delegate
	}
	c.warnSecret(e.Prompt, c.expr(e.Prompt), "a prompt")
	options := genOptions
	if e.Kind == token.Delegate {
		options = delegateOptions
	}
	c.withClause(e.Kind.String(), e.With, options)
	return c.readAs(e, e.As)
}

func (c *checker) withClause(construct string, fields []*ast.Field, options map[string]ir.TypeKind) {
	seen := map[string]bool{}
	for _, f := range fields {
		key := f.Name.Name
		kind, known := options[key]
		if !known {
			c.hintf(f.Name, c.oneOf(key, keys(options)), "unknown key %q in the with clause of %s", key, construct)
			continue
		}
		c.once(seen, f.Name, "key")
		c.askOption(key, kind, f.Value)
	}
}

// readAs describes the value that e reads from outside the program, which is text if no type is written.
func (c *checker) readAs(e ast.Expr, written *ast.Type) facts {
	if written == nil {
		return of(ir.TypeStr)
	}
	c.GenTypes[e] = c.resolveType(written)
	return facts{Type: c.GenTypes[e]}
}

func (c *checker) askOption(key string, kind ir.TypeKind, e ast.Expr) {
	if list, ok := e.(*ast.List); ok && key == "tools" {
		for _, item := range list.Items {
			c.toolName(item)
		}
		return
	}
	if key == "model" || key == "effort" {
		c.wordOption(key, e)
		return
	}
	got, want := c.expr(e), typeOf(kind)
	want.Optional = true
	if !fits(got.Type, want, false) {
		c.require(e, got.Type, typeOf(kind), "%s", key)
		return
	}
	c.warnSecret(e, got, "a prompt")
	if text, ok := ast.Plain(e); ok && key == "on_limit" && !slices.Contains(limitActions, text) {
		c.hintf(e, c.oneOf(text, limitActions), "on_limit cannot be %q", text)
	}
	if _, ok := e.(*ast.Literal); ok && key == "temperature" && isNumber(got.Type) {
		if v, ok := c.fold(e); ok {
			c.temperatureOf(e, v)
		}
	}
}

// toolName checks an item of `tools: [...]`. One that is not a name is left to be computed.
func (c *checker) toolName(e ast.Expr) {
	name, quoted := ast.Plain(e)
	id, bare := e.(*ast.Ident)
	if bare {
		name = id.Name
	}
	if !bare && !quoted {
		switch s := c.resolve(e); {
		case s != nil && s.Kind == MCPTool:
			c.ToolNames[e] = s.Name
		case s != nil && s.Kind == Procedure && s.Proc.level() > pure:
			c.ToolNames[e] = s.Proc.Func.ToolName()
			if lib, ok := e.(*ast.Member).X.(*ast.Ident); ok {
				c.ToolNames[e] = "skill_" + lib.Name + "_" + s.Name
				if slices.ContainsFunc(c.agent.Procs, func(p *Proc) bool { return p.Func.ToolName() == c.ToolNames[e] }) {
					c.hintf(e, "import the file under another name", "the model would see this and one of the agent's own under the same name, %s", c.ToolNames[e])
				}
			}
		default:
			c.require(e, c.expr(e).Type, typeOf(ir.TypeStr), "an item of tools that does not name one of this agent's tools")
		}
		return
	}
	s := c.find(name)
	c.noteMention(e, s)
	isPack := slices.ContainsFunc(c.agent.Config.Packs, func(u ir.PackUse) bool { return u.Pack.Name == name })
	switch {
	case s != nil && s.Kind == Procedure && s.Proc.level() == pure:
		c.hintf(e, "make it a tool", "the fn %q cannot be given to a model", name)
	case s != nil && s.Kind == Procedure:
		c.ToolNames[e] = s.Proc.Func.ToolName()
	case isPack || c.agent.packTools[name] != nil || s != nil && (s.Kind == MCPTool || s.Kind == server):
		c.ToolNames[e] = name
	case quoted:
	case slices.ContainsFunc(c.opts.Packs, func(p ir.Pack) bool { return p.Name == name }) && (s == nil || s.Kind != Local && s.Kind != State):
		if !c.agent.unknownPack {
			c.hintf(e, fmt.Sprintf("add `use %s` to the agent", name), "the pack %q is not in use", name)
		}
	default:
		c.require(e, c.expr(e).Type, typeOf(ir.TypeStr), "%q is not a tool, so it", name)
	}
}

// BudgetKeys are the labels of a budget, in the order in which the machine takes them.
var BudgetKeys = [...]string{"spend", "steps", "tool_calls"}

// budgetLimits are the tightest literal limits around some code, by BudgetKeys.
type budgetLimits [len(BudgetKeys)]struct {
	amount value.Value // null if there is none
	origin string
}

func (c *checker) policyLimits() budgetLimits {
	if c.proc == nil || c.proc.Agent == nil {
		return budgetLimits{}
	}
	return c.agent.limits
}

func (c *checker) budget(e *ast.Budget) facts {
	outer, inner, seen := c.limits, c.limits, map[string]bool{}
	for _, f := range e.Limits {
		got := c.expr(f.Value)
		if f.Name == nil {
			c.errorf(f.Value, "a budget's limit needs a label: spend, steps or tool_calls")
			continue
		}
		key := f.Name.Name
		i := slices.Index(BudgetKeys[:], key)
		if i < 0 {
			c.hintf(f.Name, c.oneOf(key, BudgetKeys[:]), "unknown budget limit %q", key)
			continue
		}
		c.once(seen, f.Name, "budget limit")
		c.Positions[f] = i
		want := typeOf(ir.TypeInt)
		if key == "spend" {
			want = typeOf(ir.TypeMoney)
		}
		if got.Kind != ir.TypeNull && (key != "spend" || !isNumber(got.Type)) { // A number is dollars.
			c.requireLoosely(f.Value, got.Type, want, "the budget's %s", key)
		}
		literal, ok := f.Value.(*ast.Literal)
		if !ok || got.Kind != want.Kind {
			continue
		}
		amount, err := LiteralValue(literal)
		if err != nil {
			continue
		}
		if order, err := value.Compare(amount, outer[i].amount); err == nil && order > 0 {
			c.errorf(f.Value, "budget %s: %s is looser than %s of %s", key, amount, outer[i].origin, outer[i].amount)
		} else if amount.Rat().Sign() < 0 {
			c.errorf(f.Value, "the budget's %s cannot be negative", key)
		} else {
			inner[i].amount, inner[i].origin = amount, "the enclosing budget's limit"
		}
	}
	c.limits = inner
	f := c.block(e.Body)
	c.limits = outer
	return f
}
