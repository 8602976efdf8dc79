package service

import (
	"context"
	"errors"

	"github.com/orchard/orchard/internal/tool/workspace"
)

var errNoStoreOfFiles = errors.New("a run's files are in its store: set ORCH_STORE or ORCH_HOME as its worker has them")

// Workspace is a run's files at one time.
type Workspace struct {
	*workspace.Tree
	first func(context.Context) (*workspace.Tree, error)
}

// Workspace gives a run's files as a step left them, or for step 0 as they are now.
func (s *Service) Workspace(ctx context.Context, id string, step int) (*Workspace, error) {
	id, err := s.FindRun(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err := s.Runs.Describe(ctx, id); err != nil {
		return nil, err
	}
	trees, err := s.Runs.Trees(ctx, id, step)
	hash := trees.Last
	if step > 0 {
		hash = trees.AtStep
	}
	switch {
	case err != nil:
		return nil, err
	case step > trees.LastStep:
		return nil, refuse(Invalid, "run %s has no step %d: its last is %d", id, step, trees.LastStep)
	case hash == "" && trees.Last != "":
		return nil, refuse(Invalid, "the history of run %s has no workspace as early as step %d", id, step)
	case hash == "":
		return nil, refuse(NotFound, "run %s has no workspace: its agent lacks `use workspace`, or has not touched a file yet", id)
	case s.Node.Store == nil:
		return nil, errNoStoreOfFiles
	}
	tree, err := workspace.Load(ctx, s.Node.Store, hash)
	if err != nil {
		return nil, err
	}
	return &Workspace{tree, func(ctx context.Context) (*workspace.Tree, error) {
		return workspace.Load(ctx, s.Node.Store, trees.First)
	}}, nil
}

// Patches gives what has changed since the run's first tree.
func (w *Workspace) Patches(ctx context.Context) (patches []workspace.Patch, leftOut int, err error) {
	first, err := w.first(ctx)
	if err != nil {
		return nil, 0, err
	}
	return workspace.Patches(ctx, first, w.Tree)
}
