package move

import (
	"encoding/json"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

func TestARetryOfARunKeepsTheKeyOfItsHTTPAttempts(t *testing.T) {
	busy := effect.Result{Value: json.RawMessage(`{"status":503,"body":""}`)}
	world, mend := failing(busy, func(e effect.Effect) bool { return e.Tool != nil })
	source := agent("", `http.post("https://a.test/pay", retries: 2); "done"`)
	r := begin(t, source, world)
	r.finish()
	first := r.served[0].Step
	mend()

	r.mustMove(source, contract.Move{})
	if got := r.finish(); got != "completed: done" || len(r.served) != 1 || r.served[0].KeyStep() != first {
		t.Errorf("it gave %s after %+v", got, r.served)
	}
}
