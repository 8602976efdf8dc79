//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/orchard/orchard/internal/testkit/faultproxy"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

// temporalOnPostgres starts a server with the namespace default, and gives its address.
func temporalOnPostgres(t testing.TB, p *project, database *pgtest.Server) (address string, firstPID int, restart func()) {
	program := os.Getenv("ORCH_TEST_TEMPORAL_BINARY")
	if program == "" {
		program = p.path("temporal-on-postgres")
		if out, err := exec.Command("go", "build", "-o", program, "./testdata/temporal").CombinedOutput(); err != nil {
			t.Fatalf("building the server: %v\n%s", err, out)
		}
	}
	address = freeAddress(t)
	args := []string{database.NewDatabase(t), database.NewDatabase(t), address, freeAddress(t), freeAddress(t), freeAddress(t)}
	server := p.launch(p.command(program, args...))
	namespaces, err := client.NewNamespaceClient(quietClient(address))
	must(t, err)
	defer namespaces.Close()
	server.until("the namespace", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_ = namespaces.Register(ctx, &workflowservice.RegisterNamespaceRequest{Namespace: "default", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour)})
		// The server's caches learn of a namespace later than Describe does.
		probe, err := client.NewLazyClient(quietClient(address))
		must(t, err)
		defer probe.Close()
		_, err = probe.DescribeWorkflowExecution(ctx, "none", "")
		return errors.As(err, new(*serviceerror.NotFound))
	})
	return address, server.cmd.Process.Pid, func() {
		server.kill()
		server = p.launch(p.command(program, args...))
	}
}

func quietClient(address string) client.Options {
	return client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
}

// cluster is a Temporal server and a PostgreSQL server that several fleets share.
type cluster struct {
	database        *pgtest.Server
	address         string
	restartTemporal func()
	server          client.Client // reaches Temporal through no proxy
	tenants         atomic.Int32
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{database: pgtest.New(t)}
	c.address, _, c.restartTemporal = temporalOnPostgres(t, newProject(t, nil), c.database)
	var err error
	c.server, err = client.Dial(quietClient(c.address))
	must(t, err)
	t.Cleanup(c.server.Close)
	return c
}

// tenant is a project with a task queue and a store of its own in a cluster. Workflow IDs are shared.
type tenant struct {
	*project
	*cluster
	queue, storeURL string
}

func (c *cluster) newTenant(t *testing.T, program string) tenant {
	queue := fmt.Sprint("queue-", c.tenants.Add(1))
	storeURL := c.database.NewDatabase(t)
	p := newProject(t, files{"main.orch": program})
	return tenant{p.with("TEMPORAL_ADDRESS="+c.address, "ORCH_STORE="+storeURL, "ORCH_TASK_QUEUE="+queue), c, queue, storeURL}
}

// links are one worker's ways to the two servers.
type links struct{ temporal, store *faultproxy.Proxy }

// behindProxies gives a project whose processes reach the servers only through new links.
func (n tenant) behindProxies() (*project, links) {
	l := links{faultproxy.New(n.t, n.address), faultproxy.New(n.t, n.database.Address)}
	storeURL := strings.Replace(n.storeURL, n.database.Address, l.store.Address, 1)
	return n.with("TEMPORAL_ADDRESS="+l.temporal.Address, "ORCH_STORE="+storeURL), l
}

// allAtOnce runs subtests that mostly wait. With t.Parallel, only as many would run as there are cores.
func allAtOnce(t *testing.T, subtests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, subtest) })
		time.Sleep(time.Second) // a server that is starved by many starts at once loses tasks
	}
	running.Wait()
}
