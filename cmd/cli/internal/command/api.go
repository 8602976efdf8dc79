package command

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/api"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/service"
)

const usualAPIAddress = "127.0.0.1:8420"

// apiOptions are the flags of an API server, most of which go straight into its options.
type apiOptions struct {
	api.Options
	listen string
}

func (a *app) apiCommand() *cobra.Command {
	var (
		o        apiOptions
		document bool
	)
	cmd := &cobra.Command{
		Use:   "api [--listen ADDR]",
		Short: "Serve the HTTP API and the console",
		Long: `Serve the deployed agents over HTTP, to callers who have a token from 'orch token create'.
It keeps no state, so any number may run. The runs themselves need an 'orch worker'.`,
		Example: "  orch api --listen 127.0.0.1:8420 --cors-origin https://app.example.com\n  orch api --openapi > openapi.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if document {
				return a.printAPIDocument()
			}
			return a.serveAPI(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", usualAPIAddress, "the `[host:]port` to serve; loopback without a host, and any free port for 0")
	flags.IntVar(&o.Rate, "rate", api.DefaultRate, "the `number` of requests a second that each token may make")
	flags.IntVar(&o.Streams, "max-streams", api.DefaultStreams, "the `number` of streams and waits that may be open at once")
	flags.IntVar(&o.StreamsPerToken, "max-streams-per-token", api.DefaultStreamsPerToken, "the `number` of those that one token may have")
	flags.BoolVar(&document, "openapi", false, "print the OpenAPI document, and serve nothing")
	o.bindOrigins(cmd)
	return cmd
}

func (o *apiOptions) bindOrigins(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.Origins, "cors-origin", nil, "an `origin` whose pages may call the API; may be repeated (default none)")
}

func (a *app) printAPIDocument() error {
	document, err := api.Document(version())
	if err != nil {
		return err
	}
	return a.print(string(document))
}

// open checks the flags, and listens at the address that the named one gave.
func (o *apiOptions) open(flag string) (net.Listener, error) {
	for _, origin := range o.Origins {
		if err := api.CheckOrigin(origin); err != nil {
			return nil, usagef("--cors-origin: %w", err)
		}
	}
	address, err := telemetry.ListenAddress(o.listen)
	if err != nil {
		return nil, usagef("%s: %w", flag, err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving the API: %w", err)
	}
	return listener, nil
}

func (a *app) serveAPI(ctx context.Context, o apiOptions) error {
	const highestLimit = 1_000_000
	if min(o.Rate, o.Streams, o.StreamsPerToken) < 1 || max(o.Rate, o.Streams, o.StreamsPerToken) > highestLimit {
		return usagef("--rate, --max-streams and --max-streams-per-token must be from 1 to %d", highestLimit)
	}
	listener, err := o.open("--listen")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	o.Version, o.Logger = version(), a.apiLogger()
	a.service.Logger = o.Logger
	if err := a.service.Connect(ctx); err != nil {
		return err
	}
	if err := a.print("API: http://" + listener.Addr().String()); err != nil {
		return err
	}
	return api.Serve(ctx, listener, a.service, o.Options)
}

func (a *app) apiLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.Err, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// openForDev takes the usual port unless another was named, and any free one if that is taken.
func (o *apiOptions) openForDev() (net.Listener, error) {
	if o.listen != "" {
		return o.open("--api")
	}
	o.listen = usualAPIAddress
	if listener, err := o.open("--api"); err == nil {
		return listener, nil
	}
	o.listen = "0"
	return o.open("--api")
}

// startDevAPI serves until stop is called. Its admin's token is in no store, so it ends with the process.
func (a *app) startDevAPI(ctx context.Context, listener net.Listener, options api.Options) (token string, stop func()) {
	options.Version, options.Logger = version(), a.apiLogger()
	options.OwnToken, options.OwnCaller = "orch_dev_"+rand.Text(), a.service.LocalCaller("dev", service.AdminRole, "")
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := api.Serve(ctx, listener, a.service, options); err != nil {
			a.say("error: serving the API: %v", err)
		}
	}()
	return options.OwnToken, func() { cancel(); <-ended }
}
