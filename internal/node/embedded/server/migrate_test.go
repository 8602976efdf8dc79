//go:build !noembed

package server

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	temporalschema "go.temporal.io/server/schema"
)

const (
	// endlessMigrationCommand makes the test binary begin a migration that never commits.
	endlessMigrationCommand = "endless-migration"
	// spilledBytes is more than SQLite's cache holds, so that an open transaction reaches the disk.
	spilledBytes = 8 << 20

	insertRows = `
		INSERT INTO current_executions (shard_id, namespace_id, workflow_id, run_id, create_request_id, state, status, last_write_version)
			VALUES (1, x'01', 'kept', x'02', 'request', 1, 1, 0);
		INSERT INTO executions_visibility (rowid, namespace_id, run_id, start_time, execution_time, workflow_id, workflow_type_name, status, encoding, search_attributes)
			VALUES (7, 'n', 'r', '2026-01-02 03:04:05+00:00', '2026-01-02 03:04:05+00:00', '007', 'nap', 1, 'Proto3', '{"Text01": "ripe pears"}');`
	wantRows = "007 2026-01-02 03:04:05+00:00 ripe pears\nkept 02"
)

// checkRows finds the visibility row through the full-text index, which refers to it by rowid.
func checkRows(t testing.TB, path string) {
	t.Helper()
	got := query(t, path, `SELECT workflow_id || ' ' || hex(run_id) FROM current_executions
		UNION ALL SELECT concat_ws(' ', workflow_id, start_time, Text01) FROM executions_visibility
			WHERE rowid IN (SELECT rowid FROM executions_visibility_fts_text('pears'))`)
	if got != wantRows {
		t.Errorf("%s has the rows %q, want %q", filepath.Base(path), got, wantRows)
	}
}

func checkDatabase(t testing.TB, path, wantSchema string) {
	t.Helper()
	checkRows(t, path)
	checkSchema(t, path, wantSchema)
	if got := query(t, path, "SELECT * FROM pragma_integrity_check"); got != "ok" {
		t.Errorf("%s is damaged: %s", filepath.Base(path), got)
	}
}

// withVisibilityScript returns Temporal's schema files with another script in place of the last to run.
func withVisibilityScript(script string) (fs.FS, error) {
	files := fstest.MapFS{visibilityScript: {Data: []byte(script)}}
	paths, err := fs.Glob(temporalschema.Assets(), versionedDir+"/*/*")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := fs.ReadFile(temporalschema.Assets(), path)
		if err != nil {
			return nil, err
		}
		files[path] = &fstest.MapFile{Data: data}
	}
	return files, nil
}

func migrateEndlessly(path string) error {
	files, err := withVisibilityScript(`CREATE TABLE filler AS SELECT zeroblob(16 << 20);
		WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter LIMIT 1e9) SELECT max(n) FROM counter;`)
	if err != nil {
		return err
	}
	return updateSchema(filepath.Dir(path), path, files)
}

func TestEveryOlderSchemaMigratesAfterABackup(t *testing.T) {
	for main := firstVersion; main.compare(mustParseStamp(t, currentStamp).main) <= 0; main.minor++ {
		t.Run(main.String(), func(t *testing.T) {
			dir, path := freshDatabase(t)
			currentSchema := describeSchema(t, path)
			old := ageDatabase(t, path, main)
			oldSchema := describeSchema(t, path)
			execute(t, path, insertRows)

			must(t, prepareDatabase(dir, path))
			checkDatabase(t, path, currentSchema)
			checkDatabase(t, backupPath(path, old), oldSchema)
		})
	}
}

func TestCurrentSchemaOpensUnchangedWithNoBackup(t *testing.T) {
	dir, path := freshDatabase(t)
	before, err := os.ReadFile(path)
	must(t, err)
	must(t, prepareDatabase(dir, path))
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the database was changed")
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestBackupHoldsTheWriteAheadLog(t *testing.T) {
	dir, path := freshDatabase(t)
	old := ageDatabase(t, path, firstVersion)
	// While this connection is open, nothing moves its rows from the log into the database's file.
	db, err := openDatabase(path, "rw")
	must(t, err)
	defer func() { must(t, db.Close()) }()
	_, err = db.Exec("PRAGMA journal_mode = wal;" + insertRows)
	must(t, err)
	if file, _ := os.ReadFile(path); bytes.Contains(file, []byte("ripe pears")) {
		t.Fatal("the rows have left the log already")
	}
	must(t, prepareDatabase(dir, path))
	checkRows(t, backupPath(path, old))
}

func TestFailedMigrationChangesNothing(t *testing.T) {
	dir, path := freshDatabase(t)
	old := ageDatabase(t, path, firstVersion)
	oldSchema := describeSchema(t, path)
	execute(t, path, insertRows)
	backup := backupPath(path, old)
	expectFailure := func(err error, cause string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), backup) {
			t.Errorf("got %v, want %q and the backup's path", err, cause)
		}
		checkDatabase(t, path, oldSchema)
	}

	must(t, os.Mkdir(backup, 0o700))
	expectFailure(prepareDatabase(dir, path), "write the backup")
	must(t, os.Remove(backup))

	broken, err := withVisibilityScript("DELETE FROM current_executions; DROP TABLE absent")
	must(t, err)
	expectFailure(updateSchema(dir, path, broken), "no such table: absent")
	checkDatabase(t, backup, oldSchema)
}

func TestKilledMigrationCarriesOn(t *testing.T) {
	// A database has a rollback journal until a server has run on it, and a write-ahead log after.
	for journalMode, growingSuffix := range map[string]string{"delete": "", "wal": "-wal"} {
		t.Run(journalMode, func(t *testing.T) {
			dir, path := freshDatabase(t)
			currentSchema := describeSchema(t, path)
			old := ageDatabase(t, path, firstVersion)
			oldSchema := describeSchema(t, path)
			execute(t, path, "PRAGMA journal_mode = "+journalMode+";"+insertRows)

			self, err := os.Executable()
			must(t, err)
			migration := exec.CommandContext(t.Context(), self, endlessMigrationCommand, path)
			migration.Stderr = os.Stderr
			must(t, migration.Start())
			eventually(t, "the transaction has reached the disk", func() bool {
				info, err := os.Stat(path + growingSuffix)
				return err == nil && info.Size() > spilledBytes
			})
			must(t, migration.Process.Kill())
			_ = migration.Wait()
			// A kill during the backup leaves a draft like this one.
			must(t, os.WriteFile(backupPath(path, old)+draftSuffix, []byte("half a copy"), 0o600))

			must(t, prepareDatabase(dir, path))
			checkDatabase(t, path, currentSchema)
			checkDatabase(t, backupPath(path, old), oldSchema)
		})
	}
}

func TestServerFinishesARunFromAnOlderSchema(t *testing.T) {
	dir, path := freshDatabase(t)
	_, c, detach := attach(t, dir)
	finished := startNap(t, c, 0)
	must(t, finished.Get(t.Context(), nil))
	isListed := func() bool {
		list, err := c.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{
			Query: "OrchardAgent = 'Napper' AND ExecutionStatus = 'Completed' AND WorkflowId = '" + finished.GetID() + "'",
		})
		return err == nil && len(list.Executions) == 1
	}
	eventually(t, "the finished run is listed", isListed)
	asleep := startNap(t, c, 3*time.Second)
	detach()
	kill(t, dir)
	old := ageDatabase(t, path, firstVersion)

	_, c, _ = attach(t, dir)
	if !isListed() {
		t.Error("the finished run is no longer listed")
	}
	must(t, c.GetWorkflow(t.Context(), asleep.GetID(), asleep.GetRunID()).Get(t.Context(), nil))
	must(t, startNap(t, c, 0).Get(t.Context(), nil))
	if got := query(t, backupPath(path, old), "SELECT count(*) FROM executions WHERE workflow_id = '"+asleep.GetID()+"'"); got != "1" {
		t.Errorf("the backup holds the sleeping run %s times", got)
	}
}
