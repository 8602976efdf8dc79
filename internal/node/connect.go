// Package node wires a Temporal client, the store and a worker together, for package service.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/node/home"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/payload"
)

// Config says where runs and their data are.
type Config struct {
	Home     string // the data folder
	StoreURL string // none means SQLite in Home
	Queue    string // the shared task queue

	// These override Temporal's variables and profile. With no server named anywhere, the embedded one is used.
	Address, Namespace, Profile string

	// Existing makes no data folder: where the embedded server has never run, Connect gives ErrNoData.
	Existing bool
	// NoEmbedded makes it an error to name no server, for a binary that has none inside.
	NoEmbedded bool
	Logger     *slog.Logger          // none discards the log
	Metrics    client.MetricsHandler // none discards the SDK's metrics
}

// ErrNoData means that nothing has ever run in the data folder.
var ErrNoData = errors.New("nothing has run in this data folder")

// Connection is an open client and store.
type Connection struct {
	Client    client.Client
	Address   string
	Namespace string
	// Store is nil only with Config.Existing, where there is a server but no data folder.
	Store   *store.Store
	Storage converter.ExternalStorage

	home   string
	lease  *embedded.Lease
	search searchProbe
}

// EmptyServerLog removes deleted rows from the files of the embedded server, if that is the one in use.
func (c *Connection) EmptyServerLog(ctx context.Context) error {
	if c.lease == nil {
		return nil
	}
	return embedded.FolderIn(c.home).EmptyLog(ctx)
}

// dialTimeout bounds the wait for a server that someone else runs.
const dialTimeout = 3 * time.Second

// reconnection finds a server within a second of its return. The SDK's gaps grow to 10 s, which
// would make a short cut outlast the deadlines of heartbeats and completions.
var reconnection = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
	MinConnectTimeout: 20 * time.Second, // as the SDK has it
}

// Connect opens the store and connects to Temporal, starting the embedded server if it is the one to use.
func Connect(ctx context.Context, config Config) (*Connection, error) {
	options, err := config.clientOptions()
	if err != nil {
		return nil, fmt.Errorf("reading Temporal's settings: %w", err)
	}
	if config.NoEmbedded && options.HostPort == "" {
		return nil, errors.New("no Temporal server is named: give an address or a profile, or set TEMPORAL_ADDRESS")
	}
	if config.Existing && options.HostPort == "" && !embedded.Exists(config.Home) {
		return nil, ErrNoData
	}
	options.Logger = log.NewStructuredLogger(cmp.Or(config.Logger, slog.New(slog.DiscardHandler)))
	options.MetricsHandler = config.Metrics
	c := &Connection{}
	if err = c.openStore(ctx, config, options.HostPort == ""); err == nil {
		err = c.dial(ctx, options)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// clientOptions has no HostPort if no server is configured.
func (c Config) clientOptions() (client.Options, error) {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{ConfigFileProfile: c.Profile})
	if err != nil {
		return client.Options{}, err
	}
	if cmp.Or(c.Address, profile.Address, c.Profile, os.Getenv("TEMPORAL_PROFILE")) == "" {
		return client.Options{}, nil
	}
	profile.Address = cmp.Or(c.Address, profile.Address, client.DefaultHostPort)
	profile.Namespace = cmp.Or(c.Namespace, profile.Namespace, client.DefaultNamespace)
	return profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
}

func (c *Connection) openStore(ctx context.Context, config Config, embeddedServer bool) (err error) {
	_, statErr := os.Stat(config.Home)
	switch {
	case config.Existing && config.StoreURL == "" && errors.Is(statErr, fs.ErrNotExist):
		return nil
	case config.StoreURL == "" || embeddedServer:
		if c.home, err = home.Prepare(config.Home); err != nil {
			return err
		}
	}
	if c.Store, err = store.Open(ctx, config.StoreURL, c.home); err != nil {
		return err
	}
	c.Storage = payload.Storage(c.Store)
	return nil
}

func (c *Connection) dial(ctx context.Context, options client.Options) (err error) {
	if options.HostPort == "" {
		if c.lease, err = embedded.Attach(ctx, c.home); err != nil {
			return err
		}
		options.HostPort, options.Namespace = c.lease.Address(), embedded.Namespace
		options.ConnectionOptions.DialOptions = c.lease.DialOptions()
		options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{} // on loopback it only costs time
		options.WorkerHeartbeatInterval = -1                                      // nobody watches these workers, and it slows their start and stop
	} else {
		options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithConnectParams(reconnection))
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dialTimeout)
		defer cancel()
	}
	options.ExternalStorage = c.Storage
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithChainUnaryInterceptor(payload.MaskRollovers, escapeResource))
	c.Address, c.Namespace = options.HostPort, options.Namespace
	dialed, err := client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot reach Temporal at %s: %w", c.Address, err)
	}
	c.Client = dialed
	return nil
}

// Close closes all that Connect opened. Stop the connection's workers first.
func (c *Connection) Close() {
	if c.Client != nil {
		c.Client.Close()
	}
	if c.lease != nil {
		_ = c.lease.Close()
	}
	if c.Store != nil {
		_ = c.Store.Close() // each write was durable when it returned
	}
}
