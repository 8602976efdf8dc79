package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
)

// FreshThinking is the quirk that drops all the signed thinking so far, and keeps what comes later.
const FreshThinking = "fresh_thinking"

// CompleteSigned answers req for a model, such as Claude, whose thinking holds only after the very prompt, tools and
// messages that preceded it. It seals a reply's thinking with their digest, and leaves out any whose seal no longer fits.
// So whatever changes a conversation costs the thinking from that message on, and none that is thought afterwards.
func CompleteSigned(ctx context.Context, req Request, complete func(context.Context, Request) (Reply, *effect.ModelFault)) (Reply, *effect.ModelFault) {
	sofar := sha256.New()
	encoder := json.NewEncoder(sofar)
	// The schema and the quirks are here because they can change the system prompt.
	_ = encoder.Encode([]any{req.System, req.Tools, req.Schema, req.Quirks}) // what cannot be encoded is never sent
	req.Messages = slices.Clone(req.Messages)
	trustsUnsealed := !slices.Contains(req.Quirks, FreshThinking) // Release 1 made no seals.
	for i := range req.Messages {
		opaque := &req.Messages[i].Opaque
		if opaque.Data != "" && opaque.Seal != seal(sofar, opaque.Data) && (opaque.Seal != "" || !trustsUnsealed) {
			*opaque = Opaque{}
		}
		_ = encoder.Encode(req.Messages[i])
	}
	reply, fault := complete(ctx, req)
	if opaque := &reply.Message.Opaque; opaque.Data != "" {
		opaque.Seal = seal(sofar, opaque.Data)
	}
	return reply, fault
}

// seal covers the thinking too, since its signature would not survive a redaction.
func seal(sofar hash.Hash, data string) string {
	sum := sha256.Sum256(append(sofar.Sum(nil), data...))
	return hex.EncodeToString(sum[:16])
}
