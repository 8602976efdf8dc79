package activities

import (
	"context"
	"fmt"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/document"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// maxStateFiles is how many files of one state variable a run claims as it begins. The rest are kept while the state has them.
const maxStateFiles = 1000

// fileKeeper is the toolenv.Files of one call.
type fileKeeper struct {
	*job
	attached []effect.File
}

func (k *fileKeeper) Keep(ctx context.Context, name string, data []byte) (effect.File, error) {
	file, blob, err := document.New(ctx, name, data, k.Home)
	if err != nil {
		return effect.File{}, err
	}
	file, blob = document.Own(contract.TenantOf(k.workflowID), file, blob)
	if _, err := k.Store.PutBlob(ctx, store.Blob{Data: blob, Run: k.workflowID}); err != nil {
		return effect.File{}, toolenv.Transient(fmt.Errorf("storing the file: %w", err))
	}
	return file, nil
}

func (k *fileKeeper) Attach(file effect.File) { k.attached = append(k.attached, file) }

// claim keeps gc from files that may have come from another run.
func (j *job) claim(ctx context.Context, files []effect.File) error {
	hashes := make([]string, len(files))
	for i, file := range files {
		hashes[i] = file.Hash
	}
	return j.Store.Claim(ctx, j.workflowID, hashes)
}

// claimState lets the run, and its forks, use a file even after the state has let go of it.
func (j *job) claimState(ctx context.Context, state []effect.Variable) error {
	var files []effect.File
	for _, v := range state {
		files = append(files, effect.FilesIn(v.Value, maxStateFiles)...)
	}
	return j.claim(ctx, files)
}
