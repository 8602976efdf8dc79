package checker

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/value"
)

// LiteralValue returns the value of a literal, or says why it has none.
func LiteralValue(e *ast.Literal) (value.Value, error) {
	switch e.Kind {
	case token.Int:
		n, err := strconv.ParseInt(e.Text, 10, 64)
		if err != nil {
			return value.Null, fmt.Errorf("the integer %s is out of range: an int has 64 bits", value.Clip(e.Text, 40))
		}
		return value.Int(n), nil
	case token.Float:
		f, err := strconv.ParseFloat(e.Text, 64)
		if err != nil {
			return value.Null, fmt.Errorf("the number %s is out of range for a float", value.Clip(e.Text, 40))
		}
		return value.Float(f), nil
	case token.Duration:
		return value.ParseDuration(e.Text)
	case token.Money:
		return value.ParseMoney(e.Text)
	case token.Null:
		return value.Null, nil
	}
	return value.Bool(e.Kind == token.True), nil
}

type foldState uint8

const (
	unfolded foldState = iota
	folding
	folded
)

type pendingDefault struct {
	param *Param
	agent *Agent
	what  string
}

// checkDefaults checks every default before it folds any, since one may need another.
func (c *checker) checkDefaults() {
	for _, d := range c.defaults {
		c.agent = d.agent
		p, before := d.param, c.file.Errors()
		got := c.expr(p.decl.Default)
		if !fits(got.Type, p.Type, true) {
			c.errorf(p.decl.Name, "the %s %q is declared as %s, but its default is %s", d.what, p.Name, c.typeName(p.Type), c.typeName(got.Type))
		}
		if c.file.Errors() > before {
			p.folding = folded
		}
	}
	for _, d := range c.defaults {
		c.agent = d.agent
		c.defaultOf(d.param)
	}
	c.defaults = nil
}

func (c *checker) defaultOf(p *Param) value.Value {
	switch {
	case !p.HasDefault || p.folding == folded:
	case p.folding == folding:
		c.errorf(p.decl.Name, "the value of %q depends on itself", p.Name)
		p.folding, p.broken = folded, true
	default:
		p.folding = folding
		v, ok := c.fold(p.decl.Default)
		p.Default, p.folding, p.broken = v, folded, !ok
	}
	return p.Default
}

// constant checks and evaluates a constant expression.
func (c *checker) constant(e ast.Expr) (value.Value, bool) {
	before := c.file.Errors()
	c.expr(e)
	if c.file.Errors() > before {
		return value.Null, false
	}
	return c.fold(e)
}

var errNotConstant = errors.New("expected a constant: literals, variants, records, env.NAME and operators on them")

// fold evaluates an expression that has passed the checker.
func (c *checker) fold(e ast.Expr) (value.Value, bool) {
	v, err := c.evaluate(e)
	if err != nil && !errors.Is(err, errReported) {
		c.errorf(e, "%v", err)
	}
	if err != nil {
		return value.Null, false
	}
	v.Share()
	return v, true
}

// maxConstant keeps defaults that are built from each other from doubling without end.
const maxConstant = value.MaxSize / 4

func (c *checker) evaluate(e ast.Expr) (value.Value, error) {
	v, err := c.evaluateNode(e)
	if err == nil && v.Size() > maxConstant {
		err = fmt.Errorf("the constant is too large: the limit is %d MiB", maxConstant>>20)
	}
	if err != nil {
		return value.Null, err
	}
	return v, v.Check()
}

func (c *checker) evaluateNode(e ast.Expr) (value.Value, error) {
	if s := c.Symbols[e]; s != nil {
		switch {
		case s.Kind == Variant && !s.IsFunction():
			return value.Variant(s.Enum, s.Name, nil), nil
		case s.Kind == Constant:
			return c.valueOfConstant(s)
		case s.Kind == EnvVar:
			c.agent.Env = append(c.agent.Env, s.Name)
			return value.Env(s.Name), nil
		}
	}
	switch e := e.(type) {
	case *ast.Literal:
		return LiteralValue(e)
	case *ast.String:
		holes, err := c.evaluateAll(e.Holes)
		parts := []value.Value{value.Str(e.Texts[0])}
		for i, hole := range holes {
			parts = append(parts, hole, value.Str(e.Texts[i+1]))
		}
		if err != nil {
			return value.Null, err
		}
		return value.Interpolate(parts...)
	case *ast.List:
		items, err := c.evaluateAll(e.Items)
		return value.List(items), err
	case *ast.Map:
		return c.evaluateMap(e)
	case *ast.Record:
		return c.evaluateRecord(e)
	case *ast.Call:
		return c.evaluateVariant(e)
	case *ast.Unary:
		x, err := c.evaluate(e.X)
		switch {
		case err != nil:
			return value.Null, err
		case e.Op == token.Minus:
			return value.Negate(x)
		case e.Op == token.Not:
			return value.Bool(!x.Truthy()), nil
		}
	case *ast.Binary:
		operands, err := c.evaluateAll([]ast.Expr{e.X, e.Y})
		if err != nil {
			return value.Null, err
		}
		return operate(e.Op, operands[0], operands[1])
	}
	return value.Null, errNotConstant
}

func (c *checker) evaluateAll(exprs []ast.Expr) (values []value.Value, err error) {
	values = make([]value.Value, len(exprs))
	for i, e := range exprs {
		if values[i], err = c.evaluate(e); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (c *checker) evaluateMap(e *ast.Map) (v value.Value, err error) {
	entries := make([]value.Entry, len(e.Fields))
	for i, f := range e.Fields {
		if f.Name != nil {
			entries[i].Key = f.Name.Name
		} else if v, err = c.evaluate(f.Key); err == nil {
			entries[i].Key, err = value.KeyText(v)
		}
		if err == nil {
			entries[i].Value, err = c.evaluate(f.Value)
		}
		if err != nil {
			return value.Null, err
		}
	}
	return value.Map(entries...), nil
}

// evaluateFields returns the given values and the defaults, by position.
func (c *checker) evaluateFields(given []*ast.Field, params []*Param) (values map[int]value.Value, err error) {
	values = map[int]value.Value{}
	for _, f := range given {
		if values[c.Positions[f]], err = c.evaluate(f.Value); err != nil {
			return nil, err
		}
	}
	for i, p := range params {
		if _, ok := values[i]; !ok && p.HasDefault {
			values[i] = c.defaultOf(p)
		}
	}
	return values, nil
}

func (c *checker) evaluateRecord(e *ast.Record) (value.Value, error) {
	def := c.Symbols[e.Type]
	if def == nil { // its import failed, which has been reported
		return value.Null, nil
	}
	values, err := c.evaluateFields(e.Fields, def.Params())
	var entries []value.Entry
	for i, p := range def.Params() {
		if v, ok := values[i]; ok {
			entries = append(entries, value.Entry{Key: p.Name, Value: v})
		}
	}
	return value.Record(def.Name, entries...), err
}

func (c *checker) evaluateVariant(e *ast.Call) (value.Value, error) {
	s := c.Symbols[e.Callee]
	if s == nil || s.Kind != Variant {
		return value.Null, errNotConstant
	}
	if s.sig == nil {
		return value.Null, fmt.Errorf("several enums have the variant %s; write its enum before it", s.Name)
	}
	values, err := c.evaluateFields(e.Args, s.Params())
	payload := make([]value.Value, len(s.Params()))
	for i := range payload {
		payload[i] = values[i]
	}
	return value.Variant(s.Enum, s.Name, payload), err
}

func operate(op token.Kind, x, y value.Value) (value.Value, error) {
	switch op {
	case token.Plus, token.Minus, token.Star, token.Slash, token.Percent:
		if op == token.Plus || op == token.Minus {
			x, y = value.ShareUnit(x, y)
		}
		v, _, err := value.Arith(op.String()[0], x, y)
		return v, err
	case token.And, token.Or, token.Coalesce:
		if op == token.And && x.Truthy() || op == token.Or && !x.Truthy() || op == token.Coalesce && x.IsNull() {
			return y, nil
		}
		return x, nil
	case token.Eq, token.NotEq:
		equal, err := value.Equal(x, y)
		return value.Bool(equal == (op == token.Eq)), err
	case token.Range, token.RangeEq:
		if x.Kind() != value.KindInt || y.Kind() != value.KindInt || y.Int() == math.MaxInt64 {
			return value.Null, errors.New("a range takes two ints")
		}
		if op == token.RangeEq {
			return value.Range(x.Int(), y.Int()+1), nil
		}
		return value.Range(x.Int(), y.Int()), nil
	}
	order, err := value.Order(x, y)
	holds := map[token.Kind]bool{token.Less: order < 0, token.LessEq: order <= 0, token.Greater: order > 0, token.GreaterEq: order >= 0}
	return value.Bool(holds[op]), err
}
