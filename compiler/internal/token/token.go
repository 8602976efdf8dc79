// Package token defines the words and symbols of the language.
package token

import "github.com/orchard/orchard/compiler/internal/source"

// Kind says what a token is.
type Kind uint8

// The kinds: literals, then symbols, then keywords.
const (
	EOF     Kind = iota
	Illegal      // the lexer has reported it
	Comment      // also the #! line
	Name
	Int
	Float
	Duration
	Money
	String

	LParen
	RParen
	LBracket
	RBracket
	LBrace
	RBrace
	Comma
	Semicolon
	Colon
	Dot
	QuestionDot
	Question
	Coalesce
	Arrow
	FatArrow
	At
	Assign
	PlusAssign
	MinusAssign
	StarAssign
	SlashAssign
	Plus
	Minus
	Star
	Slash
	Percent
	Eq
	NotEq
	Less
	LessEq
	Greater
	GreaterEq
	Range
	RangeEq
	Pipe

	Agent
	Model
	Memory
	Persona
	Knowledge
	Policy
	Use
	As
	State
	Type
	Enum
	Fn
	Tool
	Skill
	On
	Let
	Var
	If
	Else
	Match
	For
	In
	While
	Repeat
	Return
	Break
	Continue
	Try
	Catch
	Throw
	Gen
	Delegate
	Spawn
	Await
	Parallel
	Retry
	Until
	Budget
	Remember
	Recall
	Forget
	Reply
	Emit
	Halt
	And
	Or
	Not
	With
	This
	True
	False
	Null
)

var spellings = [...]string{
	EOF: "the end of the file", Illegal: "an invalid token", Comment: "a comment", Name: "a name",
	Int: "a number", Float: "a number", Duration: "a duration", Money: "an amount of money", String: "a string",

	LParen: "(", RParen: ")", LBracket: "[", RBracket: "]", LBrace: "{", RBrace: "}",
	Comma: ",", Semicolon: ";", Colon: ":", Dot: ".", QuestionDot: "?.", Question: "?",
	Coalesce: "??", Arrow: "->", FatArrow: "=>", At: "@", Assign: "=", PlusAssign: "+=",
	MinusAssign: "-=", StarAssign: "*=", SlashAssign: "/=", Plus: "+", Minus: "-", Star: "*",
	Slash: "/", Percent: "%", Eq: "==", NotEq: "!=", Less: "<", LessEq: "<=",
	Greater: ">", GreaterEq: ">=", Range: "..", RangeEq: "..=", Pipe: "|>",

	Agent: "agent", Model: "model", Memory: "memory", Persona: "persona", Knowledge: "knowledge", Policy: "policy",
	Use: "use", As: "as", State: "state", Type: "type", Enum: "enum", Fn: "fn",
	Tool: "tool", Skill: "skill", On: "on", Let: "let", Var: "var", If: "if",
	Else: "else", Match: "match", For: "for", In: "in", While: "while", Repeat: "repeat",
	Return: "return", Break: "break", Continue: "continue", Try: "try", Catch: "catch", Throw: "throw",
	Gen: "gen", Delegate: "delegate", Spawn: "spawn", Await: "await", Parallel: "parallel", Retry: "retry",
	Until: "until", Budget: "budget", Remember: "remember", Recall: "recall", Forget: "forget", Reply: "reply",
	Emit: "emit", Halt: "halt", And: "and", Or: "or", Not: "not", With: "with",
	This: "this", True: "true", False: "false", Null: "null",
}

var bySpelling = func() map[string]Kind {
	m := map[string]Kind{"&&": And, "||": Or, "!": Not}
	for k := LParen; k <= Null; k++ {
		m[spellings[k]] = k
	}
	return m
}()

// Lookup returns the symbol or keyword spelled text.
func Lookup(text string) (Kind, bool) {
	k, ok := bySpelling[text]
	return k, ok
}

func (k Kind) String() string { return spellings[k] }

// Token is one token.
type Token struct {
	source.Span
	Kind Kind
	// NewlineBefore is set when a line break stands between this token and the last that was not a comment.
	NewlineBefore bool
	Text          string // as written
	Parts         []Part // of a String
}

// IsWord reports whether t is a name or a keyword.
func (t *Token) IsWord() bool {
	return t.Kind == Name || t.Kind >= Agent && t.Text == spellings[t.Kind]
}

// Part is a piece of a string: decoded text, or the tokens of an interpolation, which end with EOF.
type Part struct {
	Text string
	Hole []Token
}
