package store_test

import (
	"path/filepath"
	"testing"

	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/storetest"
)

func TestSQLite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		home := filepath.Join(t.TempDir(), "new #1 100% ünï", ".orchard")
		return func() (*store.Store, error) { return store.Open(t.Context(), "", home) }
	})
}
