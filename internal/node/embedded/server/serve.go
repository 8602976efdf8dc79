//go:build !noembed

package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/node/home"
)

// gcPercent trades memory for time: the server keeps little, and makes much garbage.
const gcPercent = 200

// Serve is the body of the process that embedded.Attach starts for the data
// folder dir. When it returns, the caller must print any error to standard error
// and exit, with a failing status if there was one.
//
// Exiting is what stops the server. Every acknowledged write is already on disk,
// and Temporal's orderly stop would keep the next command waiting for seconds.
func Serve(ctx context.Context, dir string) error {
	signal.Ignore(syscall.SIGPIPE) // standard error leads to a parent that may be gone
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	debug.SetGCPercent(gcPercent)
	growStacksEarly()

	folder := embedded.FolderIn(dir)
	claim, err := folder.Claim(ctx)
	if errors.Is(err, embedded.ErrClaimed) {
		return nil
	} else if err != nil {
		return home.Explain(dir, err)
	}
	logger, err := openLog(folder.Log())
	if err != nil {
		return home.Explain(dir, err)
	}
	if err := prepareDatabase(dir, folder.Database()); err != nil {
		return err
	}
	if err := useOwnConnection(durableSQL(folder.Database())); err != nil {
		return fmt.Errorf("open %s: %w", folder.Database(), err)
	}
	ports, err := choosePorts(folder.LastPort())
	if err != nil {
		return err
	}

	// Without a checksum, the system workers hash the whole executable first.
	worker.SetBinaryChecksum("orchard-embedded") // nothing else skips the hashing
	srv, err := temporal.NewServer(
		temporal.WithConfig(staticConfig(folder.Database(), ports)),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(ports.hosts()),
		temporal.WithDynamicConfigClient(dynamicConfig()),
		temporal.WithLogger(logger),
	)
	if err != nil {
		return fmt.Errorf("open %s: %w", folder.Database(), innermost(err))
	}
	if err := srv.Start(); err != nil {
		return fmt.Errorf("start on %s: %w", folder.Database(), innermost(err))
	}
	if err := awaitAnswer(ctx, ports.frontend()); err != nil {
		return fmt.Errorf("no answer from the server (its log is %s): %w", folder.Log(), err)
	}
	if err := claim.Publish(ports.frontend()); err != nil {
		return home.Explain(dir, err)
	}
	return claim.AwaitRetirement(ctx)
}

// innermost drops the pages of dependency-injection trace around a start-up error.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func awaitAnswer(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := grpc.NewClient(address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = workflowservice.NewWorkflowServiceClient(conn).DescribeNamespace(ctx,
		&workflowservice.DescribeNamespaceRequest{Namespace: embedded.Namespace}, grpc.WaitForReady(true))
	return err
}
