//go:build unix

package e2e

import (
	"context"
	"os"
	"os/exec"
	"testing"
)

// TestEditorsWithVSCodesOwnLibraries runs the extension's tests: an LSP client against `orch lsp`, and the grammar.
func TestEditorsWithVSCodesOwnLibraries(t *testing.T) {
	t.Parallel()
	const (
		extension    = "../editors/vscode"
		howToInstall = "install Node.js, and run npm ci in editors/vscode"
	)
	node := need(t, "node", howToInstall)
	p := newProject(t, nil).with("ORCH="+binary, "NODE_PATH="+os.Getenv("NODE_PATH"))
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	run := func(args ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, node, args...)
		cmd.Dir, cmd.Env, cmd.WaitDelay = extension, p.env, patience
		return cmd.CombinedOutput()
	}

	_, err := run("--eval", `require.resolve("vscode-textmate")`)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("the extension's packages are missing: %s", howToInstall)
	}
	if err != nil {
		t.Skipf("the extension's packages are missing: %s", howToInstall)
	}
	if output, err := run("--test", "test/server.test.js", "test/grammar.test.js"); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
