//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// result is how a process ended. Its checks stop the test, and can be chained.
type result struct {
	t              testing.TB
	command        string
	code           int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("%.300s\nexit %d\nstdout: %.4000s\nstderr: %.4000s", r.command, r.code, r.stdout, r.stderr)
}

func (r result) wantCode(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("want exit %d from %s", code, r)
	}
	return r
}

func (r result) wantStdout(exact string) result {
	r.t.Helper()
	if r.stdout != exact {
		r.t.Fatalf("want stdout %.4000q from %s", exact, r)
	}
	return r
}

func (r result) wantStderr(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.stderr, part) {
			r.t.Fatalf("want %q in the stderr of %s", part, r)
		}
	}
	return r
}

func (r result) wantReply(text string) result {
	r.t.Helper()
	return r.wantCode(0).wantStdout(text + "\n")
}

func (r result) wantError(code int, parts ...string) result {
	r.t.Helper()
	return r.wantCode(code).wantStdout("").wantStderr(parts...)
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("%v in the stdout of %s", err, r)
	}
	return value
}
