package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/encoding/protojson"
)

// Resolve puts each large payload in the place of its claim. It calls open only if there is one.
func (e *Execution) Resolve(ctx context.Context, open func() (converter.ExternalStorage, error)) error {
	resolve := func(_ *proxy.VisitPayloadsContext, payloads []*commonpb.Payload) (_ []*commonpb.Payload, err error) {
		for i, p := range payloads {
			if payloads[i], err = follow(ctx, p, open); err != nil {
				return nil, err
			}
		}
		return payloads, nil
	}
	return proxy.VisitPayloads(ctx, &historypb.History{Events: e.Events}, proxy.VisitPayloadsOptions{Visitor: resolve, SkipSearchAttributes: true})
}

// Decode reads one payload of JSON, which may be a claim.
func Decode[T any](ctx context.Context, s Source, p *commonpb.Payload) (decoded T, err error) {
	if p, err = follow(ctx, p, func() (converter.ExternalStorage, error) { return s.Storage, nil }); err != nil {
		return decoded, err
	}
	err = json.Unmarshal(p.GetData(), &decoded)
	return decoded, err
}

// follow gives the payload that a claim stands for, and any other as it is.
func follow(ctx context.Context, p *commonpb.Payload, open func() (converter.ExternalStorage, error)) (*commonpb.Payload, error) {
	var claim sdkpb.ExternalStorageReference
	if string(p.GetMetadata()[converter.MetadataMessageType]) != string(claim.ProtoReflect().Descriptor().FullName()) {
		return p, nil
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(p.GetData(), &claim); err != nil {
		return nil, fmt.Errorf("reading the claim to a large payload: %w", err)
	}
	storage, err := open()
	if err != nil {
		return nil, err
	}
	if len(storage.Drivers) == 0 {
		return nil, errors.New("the history's large payloads are in the run's store: name that with --home or --store")
	}
	loaded, err := storage.Drivers[0].Retrieve(
		converter.StorageDriverRetrieveContext{Context: ctx}, []converter.StorageDriverClaim{{ClaimData: claim.GetClaimData()}})
	if err != nil {
		return nil, err
	}
	return loaded[0], nil
}
