//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

const hoarder = `agent Hoarder {
    model { provider: mock, name: "echo" }

    on message(text: str) -> str {
        var hoard = "{text}0123456789abcdef".substring(0, 16)
        for _ in 0..19 { hoard = hoard + hoard }
        approve("go on?")
        return "{hoard.length}"
    }
}
`

func TestParkedRunsGiveWayToTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const runs, limit = 8, 64 << 20 // the runs alone would fill it
	p := withDevServer(t, newProject(t, files{"main.orch": hoarder}))
	worker := p.with(fmt.Sprint("GOMEMLIMIT=", limit)).start("worker", "--agents", ".")
	worker.says("orchard")
	for i := range runs {
		p.orch("start", "Hoarder", "-t", fmt.Sprint(i), "--id", fmt.Sprint("parked-", i)).wantCode(0)
	}
	worker.until("every run to ask", func() bool { return len(p.openRequests()) == runs })
	worker.until("the heap to be within its limit", func() bool { return worker.metric("go_memstats_heap_alloc_bytes") < limit })

	p.orch("approve", "parked-0", p.openRequests("parked-0")[0].ID).wantCode(0)
	p.orch("start", "Hoarder", "-t", "0", "--id", "parked-0", "--wait").wantReply(fmt.Sprint(8 << 20))
}
