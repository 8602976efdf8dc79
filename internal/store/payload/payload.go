// Package payload keeps large Temporal payloads in the store, and only a claim to each in history.
package payload

import (
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/proto"

	"github.com/orchard/orchard/internal/core/contract"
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

type driver struct{ store *store.Store }

func (driver) Name() string { return driverName }
func (driver) Type() string { return driverName }

func (d driver) SelectDriver(_ converter.StorageDriverSelectContext, p *commonpb.Payload) (converter.StorageDriver, error) {
	if _, inline := p.GetMetadata()[contract.InlineMetadata]; inline {
		// Temporal's CLI and UI show a payload as base64 if it has any metadata but its encoding.
		delete(p.Metadata, contract.InlineMetadata)
		return nil, nil
	}
	if proto.Size(p) < Threshold {
		return nil, nil
	}
	return d, nil
}

func (d driver) Store(ctx converter.StorageDriverStoreContext, payloads []*commonpb.Payload) ([]converter.StorageDriverClaim, error) {
	workflow, _ := ctx.Target.(converter.StorageDriverWorkflowInfo)
	claims := make([]converter.StorageDriverClaim, len(payloads))
	for i, p := range payloads {
		err := ctx.GetLimiter().Permit(ctx.Context, p, func() error {
			// With metadata in a fixed order, equal payloads share a blob.
			data, err := proto.MarshalOptions{Deterministic: true}.Marshal(p)
			if err != nil {
				return err
			}
			key, hash, err := d.put(ctx.Context, data, workflow.WorkflowID)
			claims[i].ClaimData = map[string]string{claimStore: d.store.ID(), key: hash}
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
			return nil, err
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
			return nil, fmt.Errorf("loading a large payload: %w", err)
		}
	}
	return payloads, nil
}
