package activities

import (
	"context"

	"github.com/orchard/orchard/internal/core/effect"
)

func (j *job) compact(ctx context.Context) (effect.Result, error) {
	ask := j.Compact
	whole, err := j.transcripts.Continue(ctx, &effect.ModelCall{Transcript: ask.Transcript, System: ask.System, Tools: ask.Tools, Messages: ask.Messages}, j.redactor)
	if isPermanent(err) {
		return failed("runtime", err), nil
	} else if err != nil {
		return effect.Result{}, err
	}
	defer j.transcripts.Release(whole)
	smaller, old := whole.Compact(ask)
	if smaller == nil {
		return effect.Result{Compacted: &effect.Compacted{Old: old}}, nil
	}
	defer j.transcripts.Release(smaller)
	ref, err := j.transcripts.Save(ctx, smaller, j.workflowID)
	return effect.Result{Compacted: &effect.Compacted{Transcript: ref, Size: smaller.Size(), Files: smaller.Files()}}, err
}
