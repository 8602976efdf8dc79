//go:build !noembed

package server

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	temporalschema "go.temporal.io/server/schema"

	"github.com/orchard/orchard/internal/node/embedded"
)

const (
	release1Stamp = "0.11/0.1"
	// release1MainDigest is of the main schema in users' databases, so it never changes. Release 2 has the same stamp and schema.
	release1MainDigest = "aaa1198df2823c12"

	// undoSteps takes the current main schema back to firstVersion, for which Temporal has no file.
	// It needs a line for whatever a new step of Temporal's adds.
	undoSteps = `
		DROP TABLE task_queue_user_data; DROP TABLE build_id_to_task_queue;
		DROP TABLE queues; DROP TABLE queue_messages;
		DROP TABLE nexus_endpoints; DROP TABLE nexus_endpoints_partition_status;
		ALTER TABLE current_executions DROP COLUMN start_time;
		ALTER TABLE current_executions DROP COLUMN data;
		ALTER TABLE current_executions DROP COLUMN data_encoding;
		DROP TABLE chasm_node_maps;
		DROP TABLE tasks_v2; DROP TABLE task_queues_v2;
		DROP TABLE current_chasm_executions;`

	// ageVisibility removes a stored and a generated column, as an earlier schema would lack them.
	ageVisibility = `
		ALTER TABLE executions_visibility DROP COLUMN _version;
		DROP INDEX by_temporal_bool_01;
		ALTER TABLE executions_visibility DROP COLUMN TemporalBool01;`
)

var (
	firstVersion = version{0, 1}
	// visibilityDigests has the digest of Temporal's visibility script for each visibilityVersion.
	visibilityDigests = map[string]string{"0.1": "d0044d38916c1733"}
)

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func mustParseStamp(t testing.TB, text string) stamp {
	s, err := parseStamp(text)
	must(t, err)
	return s
}

func execute(t testing.TB, path, script string) {
	t.Helper()
	db, err := openDatabase(path, "rw")
	must(t, err)
	_, err = db.Exec(script)
	must(t, err)
	must(t, db.Close())
}

// query returns the rows of a query for one column, a line each.
func query(t testing.TB, path, text string) string {
	t.Helper()
	db, err := openDatabase(path, "ro")
	must(t, err)
	defer func() { must(t, db.Close()) }()
	var lines sql.NullString
	must(t, db.QueryRow("WITH result(line) AS ("+text+") SELECT group_concat(line, char(10) ORDER BY line) FROM result").Scan(&lines))
	return lines.String
}

// describeMain leaves out the order of columns, since a step can add one only at the end.
// It also leaves out that current_executions.data is NOT NULL, which Temporal's step 0.7 omits.
func describeMain(t testing.TB, path string) string {
	return query(t, path, `
		WITH object AS (SELECT * FROM sqlite_schema WHERE tbl_name NOT GLOB 'executions_visibility*')
		SELECT json_array(o.type, o.name, o.tbl_name) FROM object o
		UNION ALL SELECT json_array(o.name, c.name, c.type, c.dflt_value, c.pk, c.hidden,
				c."notnull" AND (o.name, c.name) != ('current_executions', 'data'))
			FROM object o, pragma_table_xinfo(o.name) c WHERE o.type = 'table'
		UNION ALL SELECT json_array(i.name, i."unique", i.partial, c.seqno, c.name, c."desc", c.coll)
			FROM object o, pragma_index_list(o.name) i, pragma_index_xinfo(i.name) c WHERE o.type = 'table'`)
}

func describeSchema(t testing.TB, path string) string {
	return describeMain(t, path) + "\n" + query(t, path, `
		SELECT json_array(type, name, tbl_name) FROM sqlite_schema WHERE tbl_name GLOB 'executions_visibility*'
		UNION ALL SELECT json_array(name, type, hidden) FROM pragma_table_xinfo('executions_visibility')
		UNION ALL SELECT version FROM orchard_schema`)
}

func checkSchema(t testing.TB, path, want string) {
	t.Helper()
	gotLines := strings.Split(describeSchema(t, path), "\n")
	wantLines := strings.Split(want, "\n")
	for _, line := range wantLines {
		if !slices.Contains(gotLines, line) {
			t.Errorf("the schema of %s lacks %s", filepath.Base(path), line)
		}
	}
	for _, line := range gotLines {
		if !slices.Contains(wantLines, line) {
			t.Errorf("the schema of %s should not have %s", filepath.Base(path), line)
		}
	}
}

// freshFile is kept, since a process can create only one database.
var freshFile []byte

func freshDatabase(t testing.TB) (dir, path string) {
	dir = newHome(t)
	path = embedded.FolderIn(dir).Database()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	if freshFile == nil {
		must(t, prepareDatabase(dir, path))
		file, err := os.ReadFile(path)
		must(t, err)
		freshFile = file
	}
	must(t, os.WriteFile(path, freshFile, 0o600))
	return dir, path
}

// ageDatabase takes a database back to the first schema, and on to main by Temporal's files.
func ageDatabase(t testing.TB, path string, main version) stamp {
	execute(t, path, "BEGIN;"+undoSteps+ageVisibility+"COMMIT")
	steps, err := stepsBetween(temporalschema.Assets(), firstVersion, main)
	must(t, err)
	db, err := openDatabase(path, "rw")
	must(t, err)
	tx, err := db.Begin()
	must(t, err)
	for _, s := range steps {
		must(t, runScripts(tx, temporalschema.Assets(), s.scripts...))
	}
	old := stamp{main: main, visibility: version{0, 0}}
	must(t, writeStamp(tx, old))
	must(t, tx.Commit())
	must(t, db.Close())
	return old
}

// The old schemas of these tests are derived from the current one, so a change that Temporal
// makes without a step would be in them too. The digest is what gives it away.
func TestTemporalsStepsLeadFromRelease1ToItsCurrentSchema(t *testing.T) {
	dir, path := freshDatabase(t)
	want := describeSchema(t, path)
	ageDatabase(t, path, mustParseStamp(t, release1Stamp).main)
	if got := digest(describeMain(t, path)); got != release1MainDigest {
		t.Errorf("release 1's schema comes out with the digest %s: undoSteps lacks a step, or Temporal changed its schema without one", got)
	}
	must(t, prepareDatabase(dir, path))
	checkSchema(t, path, want)
}

func TestVisibilityVersionRisesWithTemporalsScript(t *testing.T) {
	script, err := fs.ReadFile(temporalschema.Assets(), visibilityScript)
	must(t, err)
	if got := digest(string(script)); got != visibilityDigests[visibilityVersion] {
		t.Errorf("the visibility schema has changed: raise visibilityVersion, and add the digest %s for it", got)
	}
}

func TestStepsAreOrderedByNumberAndHaveNoGaps(t *testing.T) {
	files := fstest.MapFS{}
	for _, v := range []string{"0.9", "0.10", "1.0", "1.2"} {
		manifest := fmt.Sprintf(`{"CurrVersion": %q, "SchemaUpdateCqlFiles": ["b.sql", "a.sql"]}`, v)
		files[versionedDir+"/v"+v+"/manifest.json"] = &fstest.MapFile{Data: []byte(manifest)}
	}
	for _, c := range []struct {
		from, to version
		want     string
	}{
		{version{0, 8}, version{1, 0}, "/v0.9/b.sql /v0.9/a.sql /v0.10/b.sql /v0.10/a.sql /v1.0/b.sql /v1.0/a.sql"},
		{version{0, 9}, version{0, 10}, "/v0.10/b.sql /v0.10/a.sql"},
		{version{0, 7}, version{0, 10}, "there is no step from schema 0.7 towards 0.10"},
		{version{0, 9}, version{1, 2}, "there is no step from schema 1.0 towards 1.2"},
		{version{1, 2}, version{1, 3}, "there is no step from schema 1.2 towards 1.3"},
	} {
		steps, err := stepsBetween(files, c.from, c.to)
		var scripts []string
		for _, s := range steps {
			scripts = append(scripts, s.scripts...)
		}
		got := strings.ReplaceAll(strings.Join(scripts, " "), versionedDir, "")
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}
