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

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/provider/mock"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs"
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
	connection *node.Connection
	runs       *runs.Service
	packs      *registry.Registry
	queue      string
	logger     *slog.Logger
}

// Connect opens the store and connects to Temporal. The context bounds only the connecting.
func Connect(ctx context.Context, config Config) (*Client, error) {
	all, err := registry.New(append(packs.All(), config.Packs...)...)
	if err != nil {
		return nil, err
	}
	home, logger := cmp.Or(config.Home, os.Getenv("ORCH_HOME"), ".orchard"), cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	c, err := node.Connect(ctx, node.Config{
		Home: home, StoreURL: cmp.Or(config.StoreURL, os.Getenv("ORCH_STORE")),
		Address: config.Address, Namespace: config.Namespace, Profile: config.Profile, NoEmbedded: true, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	return &Client{
		connection: c, packs: all, logger: logger, queue: cmp.Or(config.TaskQueue, os.Getenv("ORCH_TASK_QUEUE"), "orchard"),
		runs: &runs.Service{Client: c.Client, Namespace: c.Namespace, Storage: c.Storage, Claims: runs.Claims(filepath.Join(home, "runs"))},
	}, nil
}

// Close ends the connection. Let Serve return first.
func (c *Client) Close() { c.connection.Close() }

// Deploy compiles a source file, makes it the current version of its agent, and gives the agent's name.
// Runs in flight keep their version. It sets up no triggers.
func (c *Client) Deploy(ctx context.Context, path string) (agent string, err error) {
	program, diagnostics := compiler.Compile(path, compiler.Options{Packs: c.packs.Catalog()})
	if program == nil {
		var text strings.Builder
		for _, d := range diagnostics {
			text.WriteString(d.Render(false))
		}
		return "", errors.New(strings.TrimSpace(text.String()))
	}
	if len(program.Agents) == 0 {
		return "", fmt.Errorf("%s has no agent to deploy", path)
	}
	if err := mock.Validate(program); err != nil {
		return "", err
	}
	encoded, err := ir.Encode(program)
	if err != nil {
		return "", err
	}
	current, _, err := c.connection.Store.Deploy(ctx, program.Agents[0].Name, encoded)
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
	w, err := c.connection.StartWorker(node.Options{
		Queue: c.queue, Drain: cmp.Or(options.Drain, defaultDrain), MaxActivities: options.MaxActivities,
		Hooks: node.LogHooks(c.logger),
		Activities: activities.Config{
			Registry: c.packs,
			Workdir:  workdir,
			Ceiling:  toolenv.Ceiling{NoShell: !options.AllowShell, NoMCP: !options.AllowMCP, NoLocalHTTP: !options.AllowLocalHTTP},
			AllowEnv: secret.Allowing(options.AllowEnv),
		},
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	select {
	case err := <-w.Failed():
		return err
	case <-ctx.Done():
		return nil
	}
}
