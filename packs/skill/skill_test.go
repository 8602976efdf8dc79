package skill_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

func ExampleFunc() {
	type search struct {
		Title string `json:"title" jsonschema:"Words of the title."`
		Limit int    `json:"limit" default:"5"`
	}
	s := skill.Func("search_book", "Find books.", func(_ context.Context, args search) (string, error) {
		return fmt.Sprintf("%d books on %s", args.Limit, args.Title), nil
	})
	spec, _ := json.Marshal(s.SpecForLLM())
	result, _ := s.Call(context.Background(), json.RawMessage(`{"title":"moss"}`))
	fmt.Printf("%s\n%s\n%v\n", spec, result, s.ValidateArgs(json.RawMessage(`{"limit":"all"}`)))
	// Output:
	// {"name":"search_book","description":"Find books.","args_schema":{"type":"object","properties":{"title":{"type":"string","description":"Words of the title."},"limit":{"type":"integer","default":5}},"required":["title"],"additionalProperties":false}}
	// "5 books on moss"
	// limit: expected integer, but got string; missing properties: 'title'
}

type paging struct {
	Page int64 `json:"page" default:"1"`
}

type line struct {
	Unit string `json:"unit" default:"kg"`
}

type order struct {
	paging
	Lines []line           `json:"lines,omitempty"`
	Stock map[string]uint8 `json:"stock,omitempty"`
	Extra *json.RawMessage `json:"extra,omitempty"`
	Note  *string          `json:"note,omitempty"`
	Blob  []byte           `json:"blob,omitempty"`
	Due   time.Time        `json:"due,omitzero"`
	From  netip.Addr       `json:"from,omitzero"`
}

func echo[T any](_ context.Context, args T) (T, error) { return args, nil }

func TestArgumentsReachTheFunction(t *testing.T) {
	s := skill.Func("echo", "Echo.", echo[order])
	for args, want := range map[string]string{
		``:                                        `{"page":1}`,
		`{"page": 2.0, "note": null}`:             `{"page":2}`,
		`{"page":9007199254740993}`:               `{"page":9007199254740993}`,
		`{"lines":[ {}, {"unit":"<g>"} ]}`:        `{"page":1,"lines":[{"unit":"kg"},{"unit":"<g>"}]}`,
		`{"stock":{"a":1e1}}`:                     `{"page":1,"stock":{"a":10}}`,
		`{"extra":{"z":1.0,"a":[]}}`:              `{"page":1,"extra":{"z":1.0,"a":[]}}`,
		`{"blob":"aGk=","from":"::1"}`:            `{"page":1,"blob":"aGk=","from":"::1"}`,
		`{"due":"2030-01-02T03:04:05Z","page":0}`: `{"page":0,"due":"2030-01-02T03:04:05Z"}`,
	} {
		if err := s.ValidateArgs(json.RawMessage(args)); err != nil {
			t.Errorf("%s: %v", args, err)
		}
		if got, err := s.Call(t.Context(), json.RawMessage(args)); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v; want %s", args, got, err, want)
		}
	}
}

func TestBadArguments(t *testing.T) {
	s := skill.Func("echo", "Echo.", echo[order])
	for args, want := range map[string]string{
		`[]`:                     "expected object",
		`{`:                      "not JSON",
		`{} {}`:                  "not JSON",
		`{"Page":1}`:             "'Page' not allowed",
		`{"page":1.5}`:           "page: expected integer",
		`{"lines":null}`:         "lines: expected array",
		`{"lines":[{"unit":1}]}`: "lines/0/unit: expected string",
		`{"stock":{"a":256}}`:    "stock/a: must be <= 255",
	} {
		if err := s.ValidateArgs(json.RawMessage(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", args, err, want)
		}
	}
}

func TestResultThatTurnsOutNotToBeJSON(t *testing.T) {
	s := skill.Func("nan", "No number.", func(context.Context, struct{}) (float64, error) { return math.NaN(), nil })
	if _, err := s.Call(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "result of nan is not JSON") {
		t.Errorf("error %v", err)
	}
}

func TestContext(t *testing.T) {
	for settings, want := range map[string]string{``: "kg", `null`: "kg", `{"unit":"g"}`: "g"} {
		ctx := toolenv.With(t.Context(), toolenv.Env{Key: "k1", Settings: json.RawMessage(settings)})
		if got, err := skill.Options[line](ctx); err != nil || got.Unit != want || skill.Key(ctx) != "k1" {
			t.Errorf("%s gave %v, %v and the key %q", settings, got, err, skill.Key(ctx))
		}
	}
}
