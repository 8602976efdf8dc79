package typejson_test

import (
	"fmt"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
)

func TestAmountsAreTakenPlainlyAndRefusedInWords(t *testing.T) {
	p, problems := compiler.Compile("main.orch", compiler.Options{ReadFile: func(string) ([]byte, error) {
		return []byte(`fn f(cap: money = $1, fees: list<money?> = [], wait: duration = 1s) { }`), nil
	}})
	if p == nil {
		t.Fatal(problems)
	}
	const release1Refusal = `cap: does not match pattern '^-?\\$[0-9]+(\\.[0-9]+)?$'`
	for _, c := range []struct {
		version    rules.Version
		args, want string
	}{
		{rules.Newest, `{"cap": "0.01"}`, "[$0.01 [] 1s]"},
		{rules.Newest, `{"cap": 0.01}`, "[$0.01 [] 1s]"},
		{rules.Newest, `{"cap": "$0.01"}`, "[$0.01 [] 1s]"},
		{rules.Newest, `{"cap": -5}`, "[-$5 [] 1s]"},
		{rules.Newest, `{"cap": 1234567890123456.10}`, "[$1234567890123456.10 [] 1s]"},
		{rules.Newest, `{"fees": [1, "2.5", null]}`, "[$1 [1,2.5,null] 1s]"},
		{rules.Newest, `{"cap": "1,5"}`, `cap: expected money, such as "$12.50" or 12.50, but got "1,5"`},
		{rules.Newest, `{"cap": true}`, `cap: expected money, such as "$12.50" or 12.50, but got boolean`},
		{rules.Newest, `{"cap": 1e30}`, `cap: expected money, got 1e+30`},
		{rules.Newest, `{"wait": "soon"}`, `wait: expected a duration, such as "30m" (in ms, s, m, h or d), but got "soon"`},
		{rules.Newest, `{"wait": 30}`, `wait: expected a duration, such as "30m" (in ms, s, m, h or d), but got number`},
		{1, `{"cap": "0.01"}`, release1Refusal},
		{1, `{"cap": 0.01}`, "cap: expected string, but got number"},
	} {
		values, err := typejson.Arguments(p, &p.Funcs[0], []byte(c.args), c.version)
		got := fmt.Sprint(values)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("version %d reads %s as %s, want %s", c.version, c.args, got, c.want)
		}
	}

	offered, err := typejson.NewValidator(typejson.OfParams(p, &p.Funcs[0]))
	if err != nil {
		t.Fatal(err)
	}
	for version, want := range map[rules.Version]string{1: release1Refusal, rules.Newest: `cap: expected money, such as "$12.50", but got "5"`} {
		if err := offered.Validate([]byte(`{"cap": "5"}`), version); err == nil || err.Error() != want {
			t.Errorf("under version %d a model is told %v, want %s", version, err, want)
		}
	}
}
