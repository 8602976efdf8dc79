package typejson_test

import (
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
)

func TestAResultsSchemaFitsHowItPrints(t *testing.T) {
	p := &ir.Program{Types: []ir.TypeDef{
		{Name: "Order", Fields: []ir.Field{
			{Name: "total", Type: ir.Type{Kind: ir.TypeMoney}},
			{Name: "left", Type: ir.Type{Kind: ir.TypeDuration}},
			{Name: "delivery", Type: ir.Type{Kind: ir.TypeEnum, Def: 1}},
		}},
		{Name: "Delivery", Variants: []ir.Variant{{Name: "posted", Payload: []ir.Field{{Name: "days", Type: ir.Type{Kind: ir.TypeInt}}}}}},
	}}
	validator, err := typejson.NewValidator(typejson.OfResult(p, ir.Type{Kind: ir.TypeRecord}))
	if err != nil {
		t.Fatal(err)
	}
	for result, fits := range map[string]bool{
		`{"total": 12.50, "left": "-5m", "delivery": {"posted": [2]}}`:        true,
		`{"total": "$12.50", "left": "5m", "delivery": {"posted": [2]}}`:      false,
		`{"total": 12.50, "left": "5m", "delivery": {"posted": {"days": 2}}}`: false,
	} {
		if err := validator.Validate([]byte(result), rules.Newest); (err == nil) != fits {
			t.Errorf("%s: got %v, want it to fit: %t", result, err, fits)
		}
	}
}
