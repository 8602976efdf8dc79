package workflows

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestASummaryFitsHoweverMuchItsEscapesAdd(t *testing.T) {
	for _, piece := range []string{"a", "é", "<", "`a", "\x01", `"`, " ", "{runId}"} {
		label := summary(strings.Repeat(piece, 500))
		encoded, err := json.Marshal(label)
		if err != nil || len(encoded) > maxSummary || len(encoded) < maxSummary-20 || !strings.HasSuffix(label, "…`") {
			t.Errorf("%q gave %d bytes: %s, %v", piece, len(encoded), label, err)
		}
	}
}
