// Package e2e tests the built orch binary, with real servers and real signals.
// ORCH_TEST_BINARY names a binary to test in place of a fresh build.
package e2e
