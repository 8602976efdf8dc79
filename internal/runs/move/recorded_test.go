package move

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

func TestAMoveKeepsTheTimeTheIDsAndTheZones(t *testing.T) {
	asked := 0
	world := func(e effect.Effect) effect.Result {
		asked++
		text := map[string]string{
			effect.NowTool:  fmt.Sprintf(`"2026-01-%02d"`, asked),
			effect.UUIDTool: fmt.Sprintf(`"id-%d"`, asked),
			effect.ZoneTool: fmt.Sprintf(`[{"from": 0, "offset": %d, "name": "X"}]`, asked*3_600_000),
		}
		return effect.Result{Value: json.RawMessage(text[e.Name])}
	}
	const steps = `let seen = [uuid(), now().format("%d %H", "Asia/Tokyo"), uuid()]; `
	r := begin(t, agent("", steps+`throw seen`), world)
	r.finish()
	r.mustMove(agent("", steps+`seen + [uuid()]`), contract.Move{})
	r.expect(`completed: ["id-1","02 03","id-4","id-5"]`, effect.UUIDTool)
}
