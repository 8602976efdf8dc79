package runs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestClaimPassesFromWorkerToWorker(t *testing.T) {
	claims := Claims(filepath.Join(t.TempDir(), "runs"))
	first, err := claims.New("order/17")
	if err != nil {
		t.Fatal(err)
	}
	if second, err := claims.Take(first.Queue); second != nil || err != nil || claims.abandoned(first.Queue) {
		t.Fatalf("a served queue was free: %v, %v", second, err)
	}
	first.Release()
	if all, err := claims.list(); err != nil || len(all) != 1 || all[0].id != "order/17" || !claims.abandoned(first.Queue) {
		t.Fatalf("the interrupted run is not on record: %v, %v", all, err)
	}
	second, err := claims.Take(first.Queue)
	if second == nil {
		t.Fatalf("an abandoned queue could not be taken: %v", err)
	}
	second.Finish()
	if third, err := claims.Take(first.Queue); third != nil || err != nil || claims.abandoned(first.Queue) {
		t.Fatalf("a finished run's queue was taken: %v, %v", third, err)
	}
}

func TestOtherQueuesAreNeverClaimed(t *testing.T) {
	dir := t.TempDir()
	outside := filepath.Join(dir, "outside")
	if err := os.WriteFile(outside, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	claims := Claims(filepath.Join(dir, "runs"))
	for _, queue := range []string{"orchard", queuePrefix + "elsewhere", queuePrefix + "/../../outside"} {
		claims.forget(queue)
		if claim, err := claims.Take(queue); claim != nil || err != nil || claims.abandoned(queue) {
			t.Errorf("%s: got %v, %v", queue, claim, err)
		}
	}
	if _, err := os.Stat(outside); err != nil {
		t.Error(err)
	}
}
