package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

const fleetAgent = `agent Reader {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: "test-key" }
    tool page(n: int) -> str { "{n} %s" }
    on message(text: str) -> str { delegate text with { tools: [page] } }
}`

// BenchmarkFleet runs delegations on two workers, and gives what each part of the fleet spends on a step. A step is a call of
// a priced model, so it writes the ledger and the conversation. Temporal and the store each have a PostgreSQL to itself.
func BenchmarkFleet(b *testing.B) {
	const together, steps = 50, 20
	model := modeltest.New(b, func(r modeltest.Request) modeltest.Reply {
		read := 0
		for _, m := range r.Messages {
			read += len(m.Calls)
		}
		if read == steps-1 {
			return modeltest.Reply{Text: "done"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "page", Args: fmt.Sprintf(`{"n": %d}`, read)}}}
	})
	temporalDB, storeDB := pgtest.NewDurable(b), pgtest.NewDurable(b)
	p := newProject(b, files{"reader.orch": fmt.Sprintf(fleetAgent, model.URL, prose(1, 1<<10))})
	address, server, _ := temporalOnPostgres(b, p, temporalDB)
	p = p.with("TEMPORAL_ADDRESS="+address, "ORCH_STORE="+storeDB.NewDatabase(b))
	var workers []int
	for range 2 {
		worker := p.start("worker", "--agents", ".")
		worker.says("worker started")
		workers = append(workers, worker.cmd.Process.Pid)
	}
	cpu := func() map[string]time.Duration {
		return map[string]time.Duration{
			"workers": cpuOf(b, workers...), "temporal": cpuOf(b, server),
			"temporal-db": cpuOf(b, familyOf(b, temporalDB.PID())...), "store-db": cpuOf(b, familyOf(b, storeDB.PID())...),
		}
	}
	c, err := client.Dial(quietClient(address))
	must(b, err)
	b.Cleanup(c.Close)
	fleet := track{project: p, client: c}
	timed(fleet, 10, "orchard", "Reader", "open every connection")

	temporalBefore, storeBefore := bytesIn(b, temporalDB), bytesIn(b, storeDB)
	cpuBefore, callsBefore := cpu(), len(model.Requests())
	for b.Loop() {
		timed(fleet, together, "orchard", "Reader", "read every page")
	}
	taken := float64(len(model.Requests()) - callsBefore)
	if taken != float64(b.N*together*steps) {
		b.Fatalf("the model was called %g times in %d runs", taken, b.N*together)
	}
	b.ReportMetric(taken/b.Elapsed().Seconds(), "steps/s")
	for part, spent := range cpu() {
		b.ReportMetric(milliseconds(spent-cpuBefore[part])/taken, part+"-ms/step")
	}
	b.ReportMetric((bytesIn(b, temporalDB)-temporalBefore)/taken, "temporal-db-B/step")
	b.ReportMetric((bytesIn(b, storeDB)-storeBefore)/taken, "store-db-B/step")
}

// bytesIn gives the size of all of a server's databases, with their indexes and dead rows.
func bytesIn(t testing.TB, server *pgtest.Server) (size float64) {
	conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.QueryRow(t.Context(), `SELECT sum(pg_database_size(oid))::float FROM pg_database`).Scan(&size))
	return size
}

// familyOf gives a process that has one thread, and its children.
func familyOf(t testing.TB, pid int) []int {
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	must(t, err)
	return append(integers(t, strings.Fields(string(children))), pid)
}
