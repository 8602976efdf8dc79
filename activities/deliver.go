package activities

import (
	"context"
	"encoding/json"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/store/payload"
)

const (
	// bulkyResult is the size from which a run is told only where a tool's result is, and fetches it when it has room.
	bulkyResult = 1 << 20
	keepRetry   = time.Second
)

// deliver encodes a result, and stores a large one itself. The SDK would do that after the heartbeats
// have stopped, and would throw the result away if the store were down, though it has been paid for.
func (a *activities) deliver(ctx context.Context, req effect.Request, result effect.Result) (converter.RawValue, error) {
	data, err := json.Marshal(result)
	if err != nil {
		return converter.RawValue{}, err
	}
	whole := &commonpb.Payload{Data: data, Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}}
	if !a.Claims || !payload.IsLarge(whole) {
		return converter.NewRawValue(whole), nil
	}
	stored, err := a.keep(ctx, whole)
	if err != nil {
		return converter.RawValue{}, err
	}
	if req.Tool != nil && len(data) >= bulkyResult && req.Run.Machine.Has(rules.BoundedIntake) {
		return a.deliver(ctx, req, effect.Result{Stored: stored, Keeper: result.Keeper})
	}
	return a.fetch(ctx, *stored)
}

// keep outlasts an outage of the store, for as long as the attempt lives. One that was cancelled still gets a try.
func (a *activities) keep(ctx context.Context, whole *commonpb.Payload) (*effect.Stored, error) {
	for {
		claim, err := payload.Keep(context.WithoutCancel(ctx), a.Store, workflowID(ctx), whole)
		if err == nil {
			return &effect.Stored{Claim: claim, Bytes: len(whole.Data)}, nil
		}
		activity.GetLogger(ctx).Warn("a result waits for the store", "error", err)
		if !sleep(ctx, keepRetry) {
			return nil, err
		}
	}
}

// fetch gives a stored result to the workflow. It reads nothing, as the workflow's worker follows the claim.
func (a *activities) fetch(_ context.Context, stored effect.Stored) (converter.RawValue, error) {
	reference, err := payload.Reference(stored.Claim, stored.Bytes)
	return converter.NewRawValue(reference), err
}
