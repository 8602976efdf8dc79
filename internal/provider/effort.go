package provider

import (
	"slices"

	"github.com/orchard/orchard/internal/core/ir"
)

// NoEffortQuirk names the quirk of a model that refuses the request's effort. It may still take another.
func (r Request) NoEffortQuirk() string { return "no_effort_" + string(r.Effort) }

// EffortToSend is the request's effort, unless the model has refused it.
func (r Request) EffortToSend() ir.Effort {
	if slices.Contains(r.Quirks, r.NoEffortQuirk()) {
		return ""
	}
	return r.Effort
}
