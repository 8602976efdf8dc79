package calculator

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
)

var answers = []struct{ expression, result, exact string }{
	{"2 + 3 * 4", "14", ""},
	{"(2 + 3) * 4", "20", ""},
	{"7 / 2", "3.5", ""},
	{"8 / 2", "4", ""},
	{"-7 // 2", "-4", ""},
	{"-7 % 4", "1", ""},
	{"7 % -4", "-1", ""},
	{"5.5 % 2", "1.5", ""},
	{"2 ** 3 ** 2", "512", ""},
	{"-2 ** 2", "-4", ""},
	{"2 ** -2", "0.25", ""},
	{"0 ** 0", "1", ""},
	{"0 ** 0.5", "0", ""},
	{"(-1) ** (10 ** 30 + 1)", "-1", ""},
	{"-4 + 1.5e1", "11", ""},
	{"010 + .5 + 1. + 1_000", "1011.5", ""},
	{"\uFEFF6 × 7 ÷\r\n2 − 1", "20", ""},
	{"0.1 + 0.2", "0.3", ""},
	{"1 / 3", "0.3333333333333333", "1/3"},
	{"1 + 1e-20", "1.0", "1.00000000000000000001"},
	{"2 ** 63 - 1", "9223372036854775807", ""},
	{"2 ** 100", "1.2676506002282294e+30", "1267650600228229401496703205376"},
	{"2 ** 5000 / 2 ** 4999", "2", ""},
	{"7 ** 1000 % 13", "9", ""},
	{"round(1.0000001 ** 10000000, 9)", "2.718281693", ""},
	{"27 ** (2 / 3)", "9", ""},
	{"sqrt(144)", "12", ""},
	{"sqrt(0.01)", "0.1", ""},
	{"sqrt(2)", "1.4142135623730951", ""},
	{"abs(-3) + floor(-2.1) + ceil(2.1)", "3", ""},
	{"round(2.5) - round(-2.5)", "6", ""},
	{"round(2.675, 2)", "2.68", ""},
	{"round(1250, -2)", "1300", ""},
	{"min(4, 2, 9) * max(4, 2, 9)", "18", ""},
	{"log2(8) + log10(1000) + log(243, 3)", "11", ""},
	{"log10(0.001)", "-3", ""},
	{"log10(1e400)", "400", ""},
	{"log(1) + exp(0) + sin(0) + cos(0) + tan(0)", "2", ""},
	{"log(e)", "1", ""},
	{"tau / pi", "2", ""},
	{"floor(e * 100)", "271", ""},
	{strings.Repeat("(", maxDepth) + "1" + strings.Repeat(")", maxDepth), "1", ""},
	{strings.Repeat("0.1+", 10_000) + "0", "1000", ""},
}

func TestAnswers(t *testing.T) {
	for _, c := range answers {
		got, err := calculate(t.Context(), arguments{c.expression})
		if want := (answer{json.Number(c.result), c.exact}); err != nil || got != want {
			t.Errorf("%.40s = %v, %v; want %v", c.expression, got, err, want)
		}
	}
}

var refusals = []struct{ expression, want string }{
	{"", "expression ends"},
	{"2 +", "expression ends"},
	{"(1", `")"`},
	{"1 2", "at character 3"},
	{"2 ^ 3", "written **"},
	{"1,000", "without commas"},
	{"cheese", `unknown name "cheese"`},
	{"sqrt 4", `"(" after sqrt`},
	{"sqrt(1, 2)", "no more than 1"},
	{"1 / 0", "by zero"},
	{"1 % 0", "by zero"},
	{"0 ** -1", "by zero"},
	{"sqrt(-1)", "negative"},
	{"(-8) ** 0.5", "negative"},
	{"log(0)", "above zero"},
	{"log(2, 1)", "base 1"},
	{"round(1, 0.5)", "whole number"},
	{"2 ** 2000", "too large"},
	{"2 ** 99999", "too large"},
	{"9 ** 9 ** 9 ** 9", "too large"},
	{"exp(1000)", "too large"},
	{"1e999999999", "exponent"},
	{strings.Repeat("(", maxDepth+1) + "1", "nests"},
	{strings.Repeat("-", maxLength), "nests"},
	{strings.Repeat("1", maxLength+1), "longer"},
	{strings.Repeat("2**60000-", 1000) + "1", "too much work"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		if _, err := calculate(t.Context(), arguments{c.expression}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: error %v, want %q", c.expression, err, c.want)
		}
	}
}

// An answer is JSON, and an exact one works out to itself.
func FuzzCalculate(f *testing.F) {
	for _, c := range answers {
		f.Add(c.expression[:min(len(c.expression), 60)])
	}
	for _, c := range refusals {
		f.Add(c.expression[:min(len(c.expression), 60)])
	}
	f.Fuzz(func(t *testing.T, expression string) {
		got, err := calculate(context.Background(), arguments{expression})
		if err != nil {
			return
		}
		if !json.Valid([]byte(got.Result)) {
			t.Fatalf("%q is not JSON", got.Result)
		}
		if got.Exact == "" || len(got.Exact) > 5000 {
			return
		}
		if again, err := calculate(context.Background(), arguments{got.Exact}); err != nil || again != got {
			t.Fatalf("%v worked out to %v, %v", got, again, err)
		}
	})
}
