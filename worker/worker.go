// Package worker embeds Orchard in a Go program: deploy agents, serve them, start runs and answer their requests.
// It talks to a Temporal server that runs elsewhere, and does not link one.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/packs/skill"
)

// Config says where the fleet is. An empty field is read from its variable, as the orch command does.
// TLS and API keys come from Temporal's variables and configuration file.
type Config struct {
	Address   string // TEMPORAL_ADDRESS; it, or a profile, is required
	Namespace string // TEMPORAL_NAMESPACE
	Profile   string // TEMPORAL_PROFILE
	TaskQueue string // ORCH_TASK_QUEUE, or else "orchard"
	Home      string // ORCH_HOME, or else ".orchard"
	StoreURL  string // ORCH_STORE, or else SQLite in Home

	Packs  []skill.Pack // what programs may use beside the built-in packs
	Logger *slog.Logger // nil discards the log
}

// Client is a connection to Temporal and the store. It is safe for concurrent use.
type Client struct {
	service *service.Service
}

// Connect opens the store and connects to Temporal. The context bounds only the connecting.
func Connect(ctx context.Context, config Config) (*Client, error) {
	s, err := service.Open(service.Config{
		Home:       config.Home,
		StoreURL:   config.StoreURL,
		Queue:      config.TaskQueue,
		Address:    config.Address,
		Namespace:  config.Namespace,
		Profile:    config.Profile,
		NoEmbedded: true,
		Logger:     cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
	}, config.Packs...)
	if err != nil {
		return nil, err
	}
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	return &Client{s}, nil
}

// Close ends the connection. Let Serve return first.
func (c *Client) Close() { c.service.Close() }

// Deploy compiles a source file, makes it the current version of its agent, and gives the agent's name.
// Runs in flight keep their version. It sets up no triggers.
func (c *Client) Deploy(ctx context.Context, path string) (agent string, err error) {
	loaded := c.service.Load(path)
	if loaded.Program == nil {
		return "", errors.New(strings.Join(loaded.Messages(), "\n"))
	}
	if len(loaded.Program.Agents) == 0 {
		return "", fmt.Errorf("%s has no agent to deploy", path)
	}
	current, _, err := c.service.Deploy(ctx, loaded.Program, service.DeployOptions{NoTriggers: true})
	return current.Agent, err
}

// ServeOptions describes a worker. The zero value allows the least.
type ServeOptions struct {
	Workdir       string        // where programs' paths start from; empty means the current folder
	Drain         time.Duration // how long calls in flight may go on once the context ends; 0 means 30 s
	MaxActivities int           // calls at once, for each of the worker's two queues; 0 means 1,000

	// These are the worker's ceiling: what it does not allow, no program's policy can.
	AllowShell, AllowMCP, AllowLocalHTTP bool
	AllowEnv                             []string // the variables that programs may read, beside providers' keys; "*" allows all

	// AllowUnconfined runs a workspace's commands even where the system cannot confine them.
	AllowUnconfined bool
}

const defaultDrain = 30 * time.Second

// Serve works on the task queue until the context ends, then drains and returns nil.
func (c *Client) Serve(ctx context.Context, options ServeOptions) error {
	if options.Drain < 0 || options.MaxActivities < 0 {
		return errors.New("neither Drain nor MaxActivities may be negative")
	}
	workdir, err := filepath.Abs(options.Workdir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(workdir); err != nil || !info.IsDir() {
		return fmt.Errorf("the Workdir %s is not a folder", workdir)
	}
	spec := service.WorkerSpec{
		Workdir:         workdir,
		Drain:           cmp.Or(options.Drain, defaultDrain),
		Hooks:           node.LogHooks(c.service.Logger),
		AllowShell:      options.AllowShell,
		AllowMCP:        options.AllowMCP,
		AllowLocalHTTP:  options.AllowLocalHTTP,
		AllowEnv:        options.AllowEnv,
		AllowUnconfined: options.AllowUnconfined,
		MaxActivities:   options.MaxActivities,
	}
	w, err := c.service.Serve(ctx, spec)
	if err != nil {
		return err
	}
	defer w.Stop()
	c.service.WarnOfLacks(ctx, spec)
	return w.Wait(ctx)
}
