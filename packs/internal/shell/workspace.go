package shell

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/confine"
	"github.com/orchard/orchard/internal/tool/process"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// whyUnconfined is a variable so that tests can be a system that cannot confine.
var whyUnconfined = confine.Available

// execute runs a command in the call's folder, confined if that is a workspace.
func execute(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer) (code int, err error) {
	env := toolenv.From(ctx)
	key := "ORCH_IDEMPOTENCY_KEY=" + env.Key
	cmd.Dir = env.Dir
	if env.Workspace == nil {
		cmd.Env = process.Environment(key)
		return process.Run(ctx, cmd, stdout, stderr)
	}
	box := confine.Box{
		Dir: env.Dir, Temp: env.Workspace.Temp, Network: env.Workspace.Network,
		Hidden: append([]string{env.Home, env.Workdir}, env.SecretFiles...),
	}
	if cmd.Env, err = box.Environment(key); err != nil {
		return 0, fmt.Errorf("making the command's temporary folder: %w", err)
	}
	switch why := whyUnconfined(); {
	case why == nil:
		return box.Run(ctx, cmd, stdout, stderr)
	case env.Ceiling.Unconfined:
		return process.Run(ctx, cmd, stdout, stderr)
	default:
		message := fmt.Sprintf("this worker cannot confine commands to the workspace: %v; a run that begins on a worker with --allow-unconfined goes without", why)
		return 0, toolenv.Unable(&effect.Failure{Kind: "policy", Message: message})
	}
}

// commandResult names the files that hold the streams which were cut.
type commandResult struct {
	outcome
	StdoutFile string `json:"stdout_file,omitempty"`
	StderrFile string `json:"stderr_file,omitempty"`
	Note       string `json:"note,omitempty"`
}

// keepLong moves each long stream to a file in the workspace, and leaves its start.
func keepLong(dir string, whole outcome) commandResult {
	result := commandResult{outcome: whole}
	keep := func(stream *string) (name string) {
		if len(*stream) <= maxStream {
			return ""
		}
		name, err := writeOutput(dir, *stream)
		if err != nil { // the command has run, so its result stands
			result.Note = fmt.Sprintf("the rest of the output is lost, since %s cannot be written to", toolenv.OutputFolder)
			name = ""
		}
		*stream = value.Clip(*stream, maxStream)
		return name
	}
	result.StdoutFile = keep(&result.Stdout)
	result.StderrFile = keep(&result.Stderr)
	return result
}

// writeOutput names a file by its content, so that every attempt on every worker leaves the same tree.
func writeOutput(dir, text string) (name string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(toolenv.OutputFolder, 0o755); err != nil {
		return "", err
	}
	write := func(name, text string) error {
		_ = root.Remove(name) // a command may have left a link or a pipe there; if it stays, creating fails
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		return errors.Join(err, file.Close())
	}
	sum := sha256.Sum256([]byte(text))
	name = fmt.Sprintf("%s/%x", toolenv.OutputFolder, sum[:8])
	return name, errors.Join(write(path.Join(toolenv.OutputFolder, ".gitignore"), "*\n"), write(name, text))
}
