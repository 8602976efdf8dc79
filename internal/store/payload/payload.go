// Package payload keeps large Temporal payloads in the store, and only a claim to each in history.
package payload

import (
	"context"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/store"
)

// Threshold is the size in bytes from which a payload goes to the store.
const Threshold = 32 << 10

// These are written into history.
const (
	driverName = "orchard"
	claimStore = "store"
	claimHash  = "sha256" // of the payload
	claimIndex = "index"  // in its place, the hash of the list of its pieces' hashes
)

// Storage gives the setting for client.Options.ExternalStorage.
func Storage(s *store.Store) converter.ExternalStorage {
	d := driver{s}
	// The selector applies Threshold itself, as it has to see small payloads too.
	return converter.ExternalStorage{Drivers: []converter.StorageDriver{d}, DriverSelector: d, PayloadSizeThreshold: 1}
}

var detailsType = string((*sdkpb.WorkflowMetadata)(nil).ProtoReflect().Descriptor().FullName())

type driver struct{ store *store.Store }

func (driver) Name() string { return driverName }
func (driver) Type() string { return driverName }

func (d driver) SelectDriver(_ converter.StorageDriverSelectContext, p *commonpb.Payload) (converter.StorageDriver, error) {
	if _, inline := p.GetMetadata()[contract.InlineMetadata]; inline {
		// Temporal's CLI and UI show a payload as base64 if it has any metadata but its encoding.
		delete(p.Metadata, contract.InlineMetadata)
		return nil, nil
	}
	// The UI asks for a run's details with a query, and has no store. The workflow bounds their size.
	if !IsLarge(p) || string(p.GetMetadata()[converter.MetadataMessageType]) == detailsType {
		return nil, nil
	}
	return d, nil
}

// IsLarge reports whether a payload belongs in the store.
func IsLarge(p *commonpb.Payload) bool { return proto.Size(p) >= Threshold }

// Keep stores a payload for a run, and gives the claim to it.
func Keep(ctx context.Context, s *store.Store, run string, p *commonpb.Payload) (claim map[string]string, err error) {
	// With metadata in a fixed order, equal payloads share a blob.
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(p)
	if err != nil {
		return nil, err
	}
	key, hash, err := driver{s}.put(ctx, data, run)
	return map[string]string{claimStore: s.ID(), key: hash}, err
}

// Reference gives the small payload that stands in history for a kept one, as the SDK would write it.
func Reference(claim map[string]string, size int) (*commonpb.Payload, error) {
	data, err := protojson.Marshal(&sdkpb.ExternalStorageReference{DriverName: driverName, ClaimData: claim})
	return &commonpb.Payload{
		Metadata:         map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingProtoJSON), converter.MetadataMessageType: []byte(claimType)},
		Data:             data,
		ExternalPayloads: []*commonpb.Payload_ExternalPayloadDetails{{SizeBytes: int64(size)}},
	}, err
}

func (d driver) Store(ctx converter.StorageDriverStoreContext, payloads []*commonpb.Payload) ([]converter.StorageDriverClaim, error) {
	workflow, _ := ctx.Target.(converter.StorageDriverWorkflowInfo)
	claims := make([]converter.StorageDriverClaim, len(payloads))
	for i, p := range payloads {
		err := ctx.GetLimiter().Permit(ctx.Context, p, func() (err error) {
			claims[i].ClaimData, err = Keep(ctx.Context, d.store, workflow.WorkflowID, p)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("storing a large payload: %w", err)
		}
	}
	return claims, nil
}

func (d driver) Retrieve(ctx converter.StorageDriverRetrieveContext, claims []converter.StorageDriverClaim) ([]*commonpb.Payload, error) {
	payloads := make([]*commonpb.Payload, len(claims))
	for i, claim := range claims {
		if err := d.store.Expect(claim.ClaimData[claimStore]); err != nil {
			return nil, notLoaded(err)
		}
		payloads[i] = new(commonpb.Payload)
		err := ctx.GetLimiter().Permit(ctx.Context, claim, func() error {
			data, err := d.get(ctx.Context, claim.ClaimData)
			if err != nil {
				return err
			}
			return proto.Unmarshal(data, payloads[i])
		})
		if err != nil {
			return nil, notLoaded(fmt.Errorf("loading a large payload: %w", err))
		}
	}
	return payloads, nil
}

// notLoaded marks an error so that a run knows that an activity whose input it is has done nothing.
// A payload that is lost for good is no reason to offer the activity again.
func notLoaded(err error) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged) {
		return err
	}
	return temporal.NewApplicationError(err.Error(), effect.NotStarted)
}
