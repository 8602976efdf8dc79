// Package e2e tests the built orch binary, with real servers and real signals.
// With -short, only the tests named TestSmoke... run, and they need nothing but Go.
// ORCH_TEST_BINARY names a binary to test in place of a fresh build, and ORCH_TEST_RELEASE_N one in place of
// a build of release N from git history. ORCH_TEST_LONG=1 runs the long cases, and each test at its full size.
// ORCH_TEST_SEEDS, such as 3,10-14, chooses the seeds of TestNemesis.
package e2e
