package mcpclient

import (
	"encoding/json"
	"testing"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
)

func TestAnOddSchemaStillChecksArguments(t *testing.T) {
	odd := listed{Name: "mail", InputSchema: json.RawMessage(`{"properties":{"to":{"type":"string","pattern":"^(?!-)"}}}`)}
	validator, err := typejson.NewValidator(describe("s", []listed{odd})[0].Schema)
	must(t, err)
	must(t, validator.Validate(json.RawMessage(`{"to":"support"}`), rules.Newest))
	wantError(t, validator.Validate(json.RawMessage(`{"to":7}`), rules.Newest), "to:")
}
