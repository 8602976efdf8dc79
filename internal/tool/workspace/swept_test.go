package workspace

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/orchard/orchard/internal/store"
)

func TestATreeIsSavedAgainAfterAnErasureTookItsFirstPieces(t *testing.T) {
	ctx, home, folder := t.Context(), t.TempDir(), t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := store.Open(ctx, "", home)
	check(err)
	defer s.Close()
	db, err := sql.Open("sqlite", filepath.Join(home, "store.db"))
	check(err)
	defer db.Close()
	// The trigger does what an erasure would, just as the first batch has been stored.
	_, err = db.Exec(fmt.Sprintf(`CREATE TRIGGER sweep AFTER INSERT ON pieces WHEN (SELECT sweeps FROM meta) = 0 AND (SELECT count(*) FROM pieces) = %d
		BEGIN DELETE FROM pieces; UPDATE meta SET sweeps = 1; END`, store.PiecesAtOnce))
	check(err)
	var hashes []store.PieceHash
	for i := range store.PiecesAtOnce {
		content := fmt.Append(nil, i)
		check(os.WriteFile(filepath.Join(folder, string(content)), content, 0o600))
		hashes = append(hashes, sha256.Sum256(content))
	}
	tree, err := SaveTemplate(ctx, s, "run", folder, Ignoring(nil))
	check(err)
	_, err = Load(ctx, s, tree)
	check(err)
	_, err = s.Pieces(ctx, hashes)
	check(err)
	if sweeps, err := s.Sweeps(ctx); sweeps != 1 {
		t.Errorf("there were %d sweeps: %v", sweeps, err)
	}
}
