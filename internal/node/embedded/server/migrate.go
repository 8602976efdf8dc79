//go:build !noembed

package server

import (
	"database/sql"
	"fmt"
	"io/fs"
)

// visibilityScript creates the current visibility schema, among Temporal's schema files.
const visibilityScript = "sqlite/v3/visibility/schema.sql"

// migrate backs up the database at path and takes it to a newer schema.
func migrate(path string, schemaFiles fs.FS, from, to stamp) error {
	steps, err := stepsBetween(schemaFiles, from.main, to.main)
	if err != nil {
		return err
	}
	db, err := openDatabase(path, "rw")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()

	// The backup of an earlier attempt is replaced, since an older orch may have run since.
	backup := backupPath(path, from)
	if err := copyDatabase(db, backup); err != nil {
		return fmt.Errorf("write the backup %s: %w", backup, err)
	}
	if err := changeSchema(db, schemaFiles, steps, to); err != nil {
		return fmt.Errorf("%w; its backup is %s", err, backup)
	}
	return nil
}

func backupPath(path string, of stamp) string {
	return fmt.Sprintf("%s.%s-%s.backup", path, of.main, of.visibility)
}

// changeSchema uses one transaction, so that a failure or a kill leaves the old schema and its stamp.
func changeSchema(db *sql.DB, schemaFiles fs.FS, steps []step, to stamp) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, s := range steps {
		if err := runScripts(tx, schemaFiles, s.scripts...); err != nil {
			return err
		}
	}
	if err := rebuildVisibility(tx, schemaFiles); err != nil {
		return fmt.Errorf("rebuild the visibility tables: %w", err)
	}
	if err := writeStamp(tx, to); err != nil {
		return err
	}
	return tx.Commit()
}

func runScripts(tx *sql.Tx, schemaFiles fs.FS, paths ...string) error {
	for _, path := range paths {
		script, err := fs.ReadFile(schemaFiles, path)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(string(script)); err != nil {
			return fmt.Errorf("run Temporal's %s: %w", path, err)
		}
	}
	return nil
}

// rebuildVisibility makes the visibility tables anew and puts their rows back, because
// Temporal has no versioned files for them on SQLite. All else in that schema is derived
// from the rows, by generated columns and triggers.
func rebuildVisibility(tx *sql.Tx, schemaFiles fs.FS) error {
	if _, err := tx.Exec("CREATE TABLE orchard_carried AS SELECT * FROM executions_visibility"); err != nil {
		return err
	}
	if err := dropVisibility(tx); err != nil {
		return err
	}
	if err := runScripts(tx, schemaFiles, visibilityScript); err != nil {
		return err
	}
	// table_info leaves out generated columns, which take no values.
	var columns string
	err := tx.QueryRow(`SELECT group_concat(format('"%w"', name)) FROM pragma_table_info('executions_visibility')
		WHERE name IN (SELECT name FROM pragma_table_info('orchard_carried'))`).Scan(&columns)
	if err != nil {
		return err
	}
	_, err = tx.Exec(fmt.Sprintf(`INSERT INTO executions_visibility (%[1]s) SELECT %[1]s FROM orchard_carried;
		DROP TABLE orchard_carried`, columns))
	return err
}

// dropVisibility names no index, trigger or shadow table, since each goes with its owner.
func dropVisibility(tx *sql.Tx) error {
	var drops string
	err := tx.QueryRow(`SELECT group_concat(format('DROP TABLE "%w"', name), ';') FROM pragma_table_list
		WHERE name GLOB 'executions_visibility*' AND type != 'shadow'`).Scan(&drops)
	if err != nil {
		return err
	}
	_, err = tx.Exec(drops)
	return err
}
