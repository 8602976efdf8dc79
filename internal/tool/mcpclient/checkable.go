package mcpclient

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/provider/toolfit"
)

// checkable mends a schema that the validator cannot read, so that one odd keyword does not leave all arguments unchecked.
func checkable(schema json.RawMessage) json.RawMessage {
	if _, err := typejson.NewValidator(schema); err != nil {
		return toolfit.Mend(schema)
	}
	return schema
}
