package service

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/orchard/orchard/internal/node"
)

// ServeOwn lets a local caller start runs of a loaded program, and of no other, and starts their worker.
// It deploys nothing. The service's queue becomes one that is named after the program's file, so that
// no fleet takes these runs, and whoever serves that file next carries them on.
func (s *Service) ServeOwn(ctx context.Context, caller *Caller, p *Program, spec WorkerSpec) (*node.Worker, error) {
	if offer := p.forCallers().offer(); !offer.TakesMessages && len(offer.Skills) == 0 {
		return nil, refuse(Invalid, "agent %s has nothing to call: it has no `on message` handler and no exposed skill", p.Agent())
	}
	if err := p.checkRunnable(); err != nil {
		return nil, err
	}
	folder, err := filepath.EvalSymlinks(p.Folder)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(filepath.Join(folder, p.File)))
	s.Queue = fmt.Sprintf("%s-file-%x", s.Queue, hash[:8])
	caller.own = p
	return s.Serve(ctx, spec)
}

// program gives what the caller's runs of an agent run.
func (c *Caller) program(ctx context.Context, agent string) (_ *Program, err error) {
	if c.own == nil {
		return c.service.Deployed(ctx, agent)
	}
	if agent != c.own.Agent() {
		return nil, refuse(NotFound, "%w %q", ErrUnknownAgent, agent)
	}
	// It is stored for each run, since nothing keeps it from being collected while no run uses it.
	stored := *c.own
	stored.hash, err = c.service.Node.Store.PutProgram(ctx, stored.Encoded)
	return &stored, err
}
