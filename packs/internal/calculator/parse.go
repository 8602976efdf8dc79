package calculator

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxLength   = 256 << 10
	maxDepth    = 500
	maxExponent = 10_000 // of a number written like 1e9
	// maxWork bounds the time, by the sum of the squared sizes, in words, of all the numbers made.
	maxWork = 200_000_000
)

var (
	numberPattern = regexp.MustCompile(`^(?:\d+(?:_\d+)*(?:\.\d*(?:_\d+)*)?|\.\d+(?:_\d+)*)(?:[eE]([+-]?\d+))?`)
	namePattern   = regexp.MustCompile(`^[A-Za-z_]\w*`)
	typeset       = strings.NewReplacer("×", "*", "÷", "/", "−", "-", "\uFEFF", " ")
)

// parser works an expression out as it reads it.
type parser struct {
	text, rest  string
	depth, work int
}

func evaluate(expression string) (number, error) {
	if len(expression) > maxLength {
		return number{}, fmt.Errorf("the expression is longer than %d KiB", maxLength>>10)
	}
	text := typeset.Replace(expression)
	p := &parser{text: text, rest: text}
	n, err := p.sum()
	if err == nil && p.peek() != "" {
		err = p.expected("an operator")
	}
	return n, err
}

func (p *parser) peek() string {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	return p.rest
}

// take consumes the first of the tokens that comes next, and gives "" if none does.
func (p *parser) take(tokens ...string) string {
	for _, token := range tokens {
		if rest, ok := strings.CutPrefix(p.peek(), token); ok {
			p.rest = rest
			return token
		}
	}
	return ""
}

func (p *parser) expected(what string) error {
	if p.peek() == "" {
		return fmt.Errorf("expected %s, but the expression ends", what)
	}
	found, _ := utf8.DecodeRuneInString(p.rest)
	column := utf8.RuneCountInString(p.text[:len(p.text)-len(p.rest)]) + 1
	hint := map[rune]string{'^': "; a power is written **", ',': "; write numbers without commas"}[found]
	return fmt.Errorf("expected %s at character %d, found %q%s", what, column, found, hint)
}

// admit passes on the outcome of a step, within the limits of size and work.
func (p *parser) admit(n number, err error) (number, error) {
	if err != nil {
		return number{}, err
	}
	words := n.bits()/64 + 1
	p.work += words * words
	if p.work > maxWork {
		return number{}, errors.New("the expression takes too much work: it has too many huge numbers")
	}
	if n.rounded || n.bits() > maxBits {
		return approximately(n.float())
	}
	return n, nil
}

// sum = product { ("+" | "-") product }
func (p *parser) sum() (number, error) { return p.chain(p.product, "+", "-") }

// product = signed { ("*" | "//" | "/" | "%") signed }
func (p *parser) product() (number, error) { return p.chain(p.signed, "*", "//", "/", "%") }

func (p *parser) chain(operand func() (number, error), operators ...string) (number, error) {
	left, err := operand()
	for err == nil {
		operator := p.take(operators...)
		if operator == "" {
			break
		}
		var right number
		if right, err = operand(); err == nil {
			left, err = p.admit(arithmetic(operator, left, right))
		}
	}
	return left, err
}

// signed = ("+" | "-") signed | primary ["**" signed]
func (p *parser) signed() (number, error) {
	if p.depth > maxDepth {
		return number{}, fmt.Errorf("the expression nests more than %d deep", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()

	if sign := p.take("+", "-"); sign != "" {
		n, err := p.signed()
		if err != nil || sign == "+" {
			return n, err
		}
		return number{new(big.Rat).Neg(n.Rat), n.rounded}, nil
	}
	base, err := p.admit(p.primary())
	if err != nil || p.take("**") == "" {
		return base, err
	}
	exponent, err := p.signed()
	if err != nil {
		return number{}, err
	}
	return p.admit(power(base, exponent))
}

// primary = number | "(" sum ")" | constant | function "(" sum {"," sum} ")"
func (p *parser) primary() (number, error) {
	if p.take("(") != "" {
		n, err := p.sum()
		if err == nil && p.take(")") == "" {
			err = p.expected(`an operator or ")"`)
		}
		return n, err
	}
	if match := numberPattern.FindStringSubmatch(p.rest); match != nil {
		p.take(match[0])
		return literal(match[0], match[1])
	}
	name := namePattern.FindString(p.rest)
	if name == "" {
		return number{}, p.expected("a number")
	}
	p.take(name)
	if constant, ok := constants[strings.ToLower(name)]; ok {
		return approximately(constant)
	}
	if f, ok := functions[strings.ToLower(name)]; ok {
		return p.call(name, f)
	}
	return number{}, fmt.Errorf("unknown name %.40q; the constants are %s, and the functions %s", name, constantNames, functionNames)
}

func (p *parser) call(name string, f function) (number, error) {
	if p.take("(") == "" {
		return number{}, p.expected(`"(" after ` + name)
	}
	var args []number
	for more := true; more; more = p.take(",") != "" {
		arg, err := p.sum()
		if err != nil {
			return number{}, err
		}
		args = append(args, arg)
	}
	if p.take(")") == "" {
		return number{}, p.expected(`an operator, "," or ")"`)
	}
	if len(args) > f.most {
		return number{}, fmt.Errorf("%s was given %d arguments, and takes no more than %d", name, len(args), f.most)
	}
	return f.apply(args)
}

func literal(text, exponent string) (number, error) {
	if exponent != "" {
		if n, err := strconv.Atoi(exponent); err != nil || n > maxExponent || n < -maxExponent {
			return number{}, fmt.Errorf("the exponent of a number may be %d at most, of either sign", maxExponent)
		}
	}
	r, ok := new(big.Rat).SetString(strings.ReplaceAll(text, "_", ""))
	if !ok {
		return number{}, fmt.Errorf("%.40q is not a number", text)
	}
	return number{Rat: r}, nil
}
