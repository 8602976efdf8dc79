//go:build !noembed

package server

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/node/embedded"
)

const queue = "test"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == embedded.ServeCommand {
		if err := Serve(context.Background(), os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if len(os.Args) == 3 && os.Args[1] == endlessMigrationCommand {
		fmt.Fprintln(os.Stderr, migrateEndlessly(os.Args[2]))
		os.Exit(1)
	}
	worker.SetBinaryChecksum("test") // nothing else skips the hashing
	m.Run()
}

func nap(ctx workflow.Context, d time.Duration) error { return workflow.Sleep(ctx, d) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	start := time.Now()
	for !holds() {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Logf("%s after %v", what, time.Since(start))
}

// newHome has the characters that mean something in a SQLite URI.
func newHome(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "дом #1 %41?")
	t.Cleanup(func() { kill(t, dir) })
	return dir
}

func kill(t testing.TB, dir string) {
	if pid, ok := embedded.PID(dir); ok {
		process, err := os.FindProcess(pid)
		must(t, err)
		must(t, process.Kill())
		eventually(t, "the server is dead", func() bool { now, _ := embedded.PID(dir); return now != pid })
	}
}

func attach(t testing.TB, dir string) (lease *embedded.Lease, c client.Client, detach func()) {
	lease, err := embedded.Attach(t.Context(), dir)
	must(t, err)
	c, err = client.Dial(client.Options{
		HostPort:          lease.Address(),
		Logger:            log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{DialOptions: lease.DialOptions()},
	})
	must(t, err)
	w := worker.New(c, queue, worker.Options{})
	w.RegisterWorkflow(nap)
	must(t, w.Start())
	detach = sync.OnceFunc(func() { w.Stop(); c.Close(); must(t, lease.Close()) })
	t.Cleanup(detach)
	return lease, c, detach
}

func startNap(t testing.TB, c client.Client, d time.Duration) client.WorkflowRun {
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
		TaskQueue:                queue,
		WorkflowExecutionTimeout: time.Minute,
		TypedSearchAttributes:    temporal.NewSearchAttributes(temporal.NewSearchAttributeKeyKeyword(contract.AgentAttribute).ValueSet("Napper")),
	}, nap, d)
	must(t, err)
	return run
}

func TestFirstStartsShareAServerThatRetires(t *testing.T) {
	dir := newHome(t)
	leases, errs := make([]*embedded.Lease, 4), make([]error, 4)
	var wg sync.WaitGroup
	for i := range leases {
		wg.Go(func() { leases[i], errs[i] = embedded.Attach(t.Context(), dir) })
	}
	wg.Wait()
	for i, lease := range leases {
		must(t, errs[i])
		if lease.Address() != leases[0].Address() {
			t.Errorf("two servers: %s and %s", lease.Address(), leases[0].Address())
		}
		must(t, lease.Close())
	}
	eventually(t, "the server has retired", func() bool { _, ok := embedded.PID(dir); return !ok })
	if !embedded.Exists(dir) {
		t.Error("the database is gone")
	}
	_, c, _ := attach(t, dir)
	must(t, startNap(t, c, 0).Get(t.Context(), nil))
}

func TestClientAndTimerSurviveAKill(t *testing.T) {
	dir := newHome(t)
	_, c, _ := attach(t, dir)
	run := startNap(t, c, 500*time.Millisecond)
	eventually(t, "the timer is set", func() bool {
		d, err := c.DescribeWorkflowExecution(t.Context(), run.GetID(), "")
		return err == nil && d.WorkflowExecutionInfo.HistoryLength >= 5
	})
	start := time.Now()
	kill(t, dir)
	must(t, run.Get(t.Context(), nil))
	t.Logf("finished %v after the kill", time.Since(start))
}

func TestSchedulesSearchAndUI(t *testing.T) {
	lease, c, _ := attach(t, newHome(t))
	must(t, startNap(t, c, 0).Get(t.Context(), nil))
	schedule, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
		ID:                 "now",
		TriggerImmediately: true,
		Action:             &client.ScheduleWorkflowAction{Workflow: nap, Args: []any{time.Duration(0)}, TaskQueue: queue},
	})
	must(t, err)
	eventually(t, "the schedule has fired", func() bool {
		d, err := schedule.Describe(t.Context())
		return err == nil && d.Info.NumActions > 0
	})

	url, stop, err := ServeUI(lease.Address(), "127.0.0.1:0")
	must(t, err)
	defer stop()
	for path, want := range map[string]string{
		"/":                          "<html",
		"/api/v1/namespaces/default": "7776000s",
		"/api/v1/namespaces/default/workflows?query=OrchardAgent%3D'Napper'": `"nap"`,
	} {
		eventually(t, path+" shows "+want, func() bool {
			res, err := http.Get(url + path)
			must(t, err)
			defer func() { _ = res.Body.Close() }()
			body, err := io.ReadAll(res.Body)
			return err == nil && strings.Contains(string(body), want)
		})
	}
	if _, _, err := ServeUI(lease.Address(), strings.TrimPrefix(url, "http://")); err == nil {
		t.Error("a second UI got the same port")
	}
}

func TestServerExitsWhenItsHomeIsDeleted(t *testing.T) {
	dir := newHome(t)
	lease, err := embedded.Attach(t.Context(), dir)
	must(t, err)
	defer func() { must(t, lease.Close()) }()
	moved := dir + ".moved" // the same to the server, and its lock can still be watched
	must(t, os.Rename(dir, moved))
	eventually(t, "the server has exited", func() bool { _, ok := embedded.PID(moved); return !ok })
}

func TestUnusableDatabaseIsRefusedUntouched(t *testing.T) {
	stamped := func(text string) func(path string) {
		return func(path string) {
			db, err := sql.Open("sqlite", "file:"+uriPath(path))
			must(t, err)
			_, err = db.Exec("CREATE TABLE orchard_schema AS SELECT ? AS version", text)
			must(t, err)
			must(t, db.Close())
		}
	}
	for want, spoil := range map[string]func(path string){
		"is corrupt": func(path string) { must(t, os.WriteFile(path, bytes.Repeat([]byte("junk"), 2000), 0o600)) },
		"has schema 99.0/0.1, but this orch reads up to " + currentStamp + "; upgrade orch": stamped("99.0/0.1"),
		"has schema 0.9/99.0, but":       stamped("0.9/99.0"),
		`"0.9x" is not a schema version`: stamped("0.9x/0.1"),
		"no step from schema 0.0":        stamped("0.0/0.1"),
	} {
		dir := newHome(t)
		path := embedded.FolderIn(dir).Database()
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		spoil(path)
		before, err := os.ReadFile(path)
		must(t, err)
		if _, err := embedded.Attach(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Attach = %v, want %q", err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("the database that %s was changed", want)
		}
	}
}

func TestLogIsBoundedAndKeepsTheNewest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(path, make([]byte, maxLogBytes), 0o600))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	must(t, err)
	(&errorLog{file: file}).Error("newest")
	must(t, file.Close())
	if text, _ := os.ReadFile(path); len(text) >= maxLogBytes || !bytes.HasSuffix(text, []byte("newest\n")) {
		t.Errorf("the log has %d bytes, or lacks its last line", len(text))
	}
}

func BenchmarkStoppedServerToFirstResult(b *testing.B) {
	dir := newHome(b)
	for b.Loop() {
		_, c, detach := attach(b, dir)
		must(b, startNap(b, c, 0).Get(b.Context(), nil))
		b.StopTimer()
		detach()
		kill(b, dir)
		b.StartTimer()
	}
}
