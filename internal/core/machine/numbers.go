package machine

import (
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// readJSON reads JSON from outside the program.
func (m *Machine) readJSON(data []byte) (value.Value, error) {
	if m.Version.Has(rules.WideNumbers) {
		return value.ParseExact(data)
	}
	return value.ParseJSON(data)
}

// widen does what readJSON would have done for a value that typejson has read.
func (m *Machine) widen(v value.Value) value.Value {
	if m.Version.Has(rules.WideNumbers) {
		return value.Widen(v)
	}
	return v
}
