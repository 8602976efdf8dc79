package activities

import (
	"context"
	"encoding/json"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// refuseMarkers keeps what redaction left in a result from being written back in place of the real value.
// The arguments have their secrets filled in, so a marker in them is plain text.
func (j *job) refuseMarkers(args json.RawMessage) error {
	// Memory holds markers by design. These two tools can see what a file holds, and so refuse only a real loss.
	judgesItself := j.Tool.Pack == "files" && (j.Tool.Tool == "write_file" || j.Tool.Tool == "append_file")
	if !j.Tool.Writes || j.traits().Memory || judgesItself {
		return nil
	}
	if names := j.redactor.MarkedIn(args); names != nil {
		return secret.WrittenBack(names[0])
	}
	return nil
}

func (j *job) warnOfRedaction(ctx context.Context) {
	for _, name := range j.redactor.Replaced() {
		toolenv.Warn(ctx, "a tool's result held the value of %s, and has %s in its place; if that is no secret, call env.%[1]s.reveal() first", name, value.Placeholder(name))
	}
}
