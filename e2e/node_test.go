//go:build unix

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// nodeScripts is the folder of the scripts that drive real clients written for Node.js.
const nodeScripts = "testdata/node"

// node starts a script of testdata/node in the project. Without Node.js 22 or the folder's
// packages, the test skips or, in CI, fails.
func (p *project) node(script string, args ...string) *process {
	p.t.Helper()
	node, packages := needNode(p.t)

	// An ES module looks for packages only beside and above its own file, so a copy of the script runs.
	dir := p.t.TempDir()
	must(p.t, os.Symlink(packages, filepath.Join(dir, "node_modules")))
	entries, err := os.ReadDir(nodeScripts)
	must(p.t, err)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		data, err := os.ReadFile(filepath.Join(nodeScripts, entry.Name()))
		must(p.t, err)
		must(p.t, os.WriteFile(filepath.Join(dir, entry.Name()), data, 0o644))
	}
	return p.launch(p.command(node, append([]string{filepath.Join(dir, script)}, args...)...))
}

// needNode gives the paths of Node.js and of the scripts' packages.
func needNode(t testing.TB) (node, packages string) {
	t.Helper()
	const howToInstall = "install Node.js 22 or later, and run npm ci in e2e/" + nodeScripts
	missing := t.Skipf
	if os.Getenv("CI") == "true" {
		missing = t.Fatalf
	}

	node = need(t, cmp.Or(os.Getenv("ORCH_TEST_NODE"), "node"), howToInstall)
	if exec.Command(node, "--eval", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() != nil {
		missing("%s is too old: %s", node, howToInstall)
	}
	packages, err := filepath.Abs(cmp.Or(os.Getenv("ORCH_TEST_NODE_MODULES"), filepath.Join(nodeScripts, "node_modules")))
	must(t, err)
	if _, err := os.Stat(filepath.Join(packages, ".package-lock.json")); err != nil {
		missing("the clients' packages are missing: %s", howToInstall)
	}
	return node, packages
}
