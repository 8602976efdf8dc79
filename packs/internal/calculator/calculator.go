// Package calculator is the pack that does arithmetic, exactly wherever the answer is rational.
package calculator

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/orchard/orchard/packs/skill"
)

// Pack gives the calculator pack.
func Pack() skill.Pack {
	return skill.Pack{Name: "calculator", Skills: []skill.Skill{
		skill.Func("calculate", "Work out an arithmetic expression exactly. Operators: + - * / // % **. "+
			"Constants: "+constantNames+". Functions: "+functionNames+".", calculate),
	}}
}

type arguments struct {
	Expression string `json:"expression" jsonschema:"The expression, such as (2 + 3) ** 2 / sqrt(16)."`
}

type answer struct {
	Result json.Number `json:"result"`
	Exact  string      `json:"exact,omitempty"`
}

func calculate(_ context.Context, args arguments) (answer, error) {
	n, err := evaluate(args.Expression)
	if err != nil {
		return answer{}, err
	}
	f := n.float()
	if math.IsInf(f, 0) {
		return answer{}, errors.New("the result is too large: the limit is about 1.8e308")
	}
	if n.IsInt() && n.Num().IsInt64() && (!n.rounded || math.Abs(f) <= maxWholeFloat) {
		return answer{Result: json.Number(n.RatString())}, nil
	}
	text := strconv.FormatFloat(f, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0" // rounded to a whole number, which must not pass for an int
	}
	shown, _ := new(big.Rat).SetString(text)
	if n.rounded || (!n.IsInt() && shown.Cmp(n.Rat) == 0) {
		return answer{Result: json.Number(text)}, nil
	}
	if digits, ends := n.FloatPrec(); ends {
		return answer{json.Number(text), n.FloatString(digits)}, nil
	}
	return answer{json.Number(text), n.RatString()}, nil
}
