// Package service holds Orchard's use cases, on which the orch command and package worker are thin faces.
// It prints nothing and knows no flag. KindOf tells a face what sort of refusal an error is.
package service

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
	"github.com/orchard/orchard/packs/skill"
)

// Config says where runs and their data are. An empty setting is read from its variable.
type Config = node.Config

// Service connects when a use case first needs it to, so that a refused request starts no server and makes no folder.
// A face that calls it from several goroutines calls Connect first.
type Service struct {
	Config // with its defaults filled in
	Packs  *registry.Registry
	// AllowUnconfined is WorkerSpec.AllowUnconfined for every worker that the service starts.
	AllowUnconfined bool

	// These are nil until the service has connected.
	Node   *node.Connection
	Runs   *runs.Service
	hub    *live.Hub
	traces *trace.Cache

	loneStore *store.Store // opened for a use case that needs no Temporal
}

// Open makes a service that has these packs beside the built-in ones.
func Open(config Config, custom ...skill.Pack) (*Service, error) {
	all, err := registry.New(append(packs.All(), custom...)...)
	if err != nil {
		return nil, err
	}
	config.Home = cmp.Or(config.Home, os.Getenv("ORCH_HOME"), ".orchard")
	config.StoreURL = cmp.Or(config.StoreURL, os.Getenv("ORCH_STORE"))
	config.Queue = cmp.Or(config.Queue, os.Getenv("ORCH_TASK_QUEUE"), "orchard")
	return &Service{Config: config, Packs: all}, nil
}

// Close ends the connection, if there is one. Stop the service's workers first.
func (s *Service) Close() {
	if s.Node != nil {
		s.Node.Close()
	}
	if s.loneStore != nil {
		_ = s.loneStore.Close() // each write was durable when it returned
	}
}

// Connect opens the store and reaches Temporal. It makes the data folder and starts the embedded server, if they are needed.
func (s *Service) Connect(ctx context.Context) error { return s.connect(ctx, false) }

// ConnectExisting makes no data folder, and reports false if there is no server and nothing has ever run.
func (s *Service) ConnectExisting(ctx context.Context) (connected bool, err error) {
	err = s.connect(ctx, true)
	if errors.Is(err, node.ErrNoData) {
		return false, nil
	}
	return err == nil, err
}

func (s *Service) connect(ctx context.Context, existing bool) error {
	if s.Node != nil {
		return nil
	}
	config := s.Config
	config.Existing = existing
	c, err := node.Connect(ctx, config)
	if err != nil {
		return err
	}
	s.Node = c
	s.Runs = &runs.Service{Client: c.Client, Namespace: c.Namespace, Storage: c.Storage, Store: c.Store, Claims: runs.Claims(filepath.Join(s.Home, "runs"))}
	s.hub, s.traces = live.NewHub(s.Runs), trace.NewCache(s.Runs.History())
	return nil
}

// existingStore gives the store without reaching Temporal, or nil where none has been made.
func (s *Service) existingStore(ctx context.Context) (_ *store.Store, err error) {
	if s.Node != nil {
		return s.Node.Store, nil
	}
	if s.loneStore == nil && !store.Absent(s.StoreURL, s.Home) {
		s.loneStore, err = store.Open(ctx, s.StoreURL, s.Home)
	}
	return s.loneStore, err
}
