package workflows

import (
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
)

// status answers the query. Those who ask it have no store, so the answer stays out of it as long as a result would.
func (d *driver) status() (converter.RawValue, error) {
	progress := contract.Progress{Pending: []string{"the run's program"}}
	if d.machine != nil {
		progress = d.machine.Progress()
	}
	payload, err := converter.NewJSONPayloadConverter().ToPayload(progress)
	if err != nil {
		return converter.RawValue{}, err
	}
	if len(payload.GetData()) <= maxInlineResult {
		payload.Metadata[contract.InlineMetadata] = []byte("true")
	}
	return converter.NewRawValue(payload), nil
}
