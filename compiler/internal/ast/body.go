package ast

import (
	"slices"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

// Expr is a node that gives a value. Every Expr can stand as a statement.
type Expr interface{ Node }

// Stmt is one of the statement nodes, or an Expr.
type Stmt interface{ Node }

// Field is an argument, a map entry, a record field or a setting.
type Field struct {
	Name  *Ident // nil for a positional argument or a computed key
	Key   Expr   // a computed key
	Value Expr
}

// Statements.
type (
	// Let is `let` or `var`.
	Let struct {
		source.Span
		Mutable bool
		Name    *Ident
		Type    *Type
		Value   Expr
	}
	// Assign is `place = value`, or a compound assignment whose Op is the binary operator.
	Assign struct {
		source.Span
		Op           token.Kind
		Place, Value Expr
	}
	// Loop is `for`, `while` or `repeat`.
	Loop struct {
		source.Span
		Kind token.Kind
		Var  *Ident // of `for`
		Head Expr
		Body *Block
	}
	// Try is `try { } catch name { } finally { }`, in which one of the two clauses may be missing.
	Try struct {
		source.Span
		Body, Catch, Finally *Block
		Var                  *Ident
	}
	// Command is return, break, continue, throw, reply, emit, halt or forget.
	Command struct {
		source.Span
		Kind  token.Kind
		Value Expr // may be nil
	}
	// Remember stores a fact. Key is nil when none was given.
	Remember struct {
		source.Span
		Key, Value Expr
	}
)

// Expressions.
type (
	// Ident is a name.
	Ident struct {
		source.Span
		Name string
	}
	// Literal is a number, a duration, money, a bool or null. Text has no underscores, and may start with a minus.
	Literal struct {
		source.Span
		Kind token.Kind
		Text string
	}
	// String is text with holes. Texts has one more item than Holes.
	String struct {
		source.Span
		Texts []string
		Holes []Expr
	}
	// Self is `state` or `this`.
	Self struct{ source.Span }
	// List is `[a, b]`.
	List struct {
		source.Span
		Items []Expr
	}
	// Map is `{ key: value }`.
	Map struct {
		source.Span
		Fields []*Field
	}
	// Record is `Type { field: value }`.
	Record struct {
		source.Span
		Type   *Type
		Fields []*Field
	}
	// Unary is `-`, `not`, `spawn` or `await` with its operand.
	Unary struct {
		source.Span
		Op token.Kind
		X  Expr
	}
	// Binary is two operands and an operator. A pipe is parsed to a Call instead.
	Binary struct {
		source.Span
		Op   token.Kind
		OpAt source.Span
		X, Y Expr
	}
	// Member is `x.name` or `x?.name`.
	Member struct {
		source.Span
		X        Expr
		Name     *Ident
		Optional bool
	}
	// Index is `x[key]`.
	Index struct {
		source.Span
		X, Key Expr
	}
	// Call is `callee(args)`.
	Call struct {
		source.Span
		Callee Expr
		Args   []*Field
	}
	// Lambda is `(params) => body`.
	Lambda struct {
		source.Span
		Params []*Param
		Body   Expr
	}
	// Block is `{ statements }`.
	Block struct {
		source.Span
		Stmts []Stmt
	}
	// If is a whole chain of `if` and `else if`.
	If struct {
		source.Span
		Branches []Branch
		Else     *Block
	}
	// Match is `match subject { arms }`.
	Match struct {
		source.Span
		Subject Expr
		Arms    []*Arm
	}
	// Ask is `gen` or `delegate`.
	Ask struct {
		source.Span
		Kind   token.Kind
		As     *Type
		Prompt Expr
		With   []*Field
	}
	// Wait is `ask` or `receive`.
	Wait struct {
		source.Span
		Word    string
		As      *Type
		Subject Expr // the question, or the event's name
		With    []*Field
	}
	// Parallel is `parallel { label: value }`.
	Parallel struct {
		source.Span
		Branches []*Field
	}
	// Budget is `budget(limits) { }`.
	Budget struct {
		source.Span
		Limits []*Field
		Body   *Block
	}
	// Retry is `retry(count) { } until (v) => cond`.
	Retry struct {
		source.Span
		Count Expr
		Body  *Block
		Until *Lambda
	}
)

// The words that start a Wait. They are not keywords.
const (
	AskWord     = "ask"
	ReceiveWord = "receive"
)

// SubjectName says what the Subject is, for a message.
func (w *Wait) SubjectName() string {
	if w.Word == AskWord {
		return "the question"
	}
	return "the event's name"
}

// Branch is one condition of an If.
type Branch struct {
	Cond Expr
	Body *Block
}

// Arm is `pattern => body`. The pattern is a Literal or String, an Ident, or a Member that names a variant.
type Arm struct {
	Pattern    Expr
	HasPayload bool // the pattern has parentheses
	Bindings   []*Ident
	Body       Expr
}

// Plain returns the text of a string literal that has no holes.
func Plain(e Expr) (string, bool) {
	if s, ok := e.(*String); ok && len(s.Holes) == 0 {
		return s.Texts[0], true
	}
	return "", false
}

// Path takes a.b[0] apart into a, a.b and a.b[0].
func Path(e Expr) (path []Expr) {
	for e != nil {
		path = append(path, e)
		switch step := e.(type) {
		case *Member:
			e = step.X
		case *Index:
			e = step.X
		default:
			e = nil
		}
	}
	slices.Reverse(path)
	return path
}
