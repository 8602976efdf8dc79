//go:build !noembed

package server

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/node/home"
)

const (
	retention = 90 * 24 * time.Hour
	// schemaVersion is stamped into the database, since Temporal checks none on SQLite.
	schemaVersion = schema.Version + "/" + schema.VisibilityVersion
)

func durableSQL(path string) *config.SQL {
	return &config.SQL{
		PluginName:   sqliteplugin.PluginName,
		DatabaseName: uriPath(path),
		ConnectAttributes: map[string]string{
			"mode": "rw", "journal_mode": "wal", "synchronous": "full", "busy_timeout": "10000",
		},
	}
}

// uriPath escapes an absolute path for a file: URI, where ? # and % have meanings.
func uriPath(path string) string {
	u := url.URL{Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return "//" + u.EscapedPath()
}

// prepareDatabase leaves a database of this build's schema at path, in the data folder dir.
func prepareDatabase(dir, path string) error {
	// SQLite would open a read-only file and fail only at the first write.
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		_ = f.Close()
		return checkSchema(dir, path)
	}
	if errors.Is(err, os.ErrNotExist) {
		err = createDatabase(path)
	}
	if sqliteCode(err) == sqlite3.SQLITE_FULL {
		err = syscall.ENOSPC
	}
	if err != nil {
		return home.Explain(dir, err)
	}
	return nil
}

func checkSchema(dir, path string) error {
	db, err := sql.Open("sqlite", "file:"+uriPath(path)+"?mode=ro&_pragma=busy_timeout=10000")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var found string
	err = db.QueryRow("SELECT version FROM orchard_schema").Scan(&found)
	switch code := sqliteCode(err); {
	case code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_ERROR, errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("the database %s is corrupt or not Orchard's; restore it, or move its folder away to start with no runs: %w", path, err)
	case err != nil:
		return home.Explain(dir, err)
	case found != schemaVersion:
		return fmt.Errorf("the database %s has schema %s and this orch needs %s; use the newer or older orch that made it, or set ORCH_HOME to another folder", path, found, schemaVersion)
	}
	return nil
}

// createDatabase builds the database in memory and renames a copy into place, so
// that a crash leaves either all of it or nothing.
func createDatabase(path string) error {
	const name = "orchard-template"
	keywords := map[string]enumspb.IndexedValueType{}
	for _, keyword := range contract.SearchAttributes() {
		keywords[keyword] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
	}
	namespace, err := schema.NewNamespaceConfig(clusterName, embedded.Namespace, false, keywords)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)

	db, err := sql.Open("sqlite", "file:"+name+"?mode=memory&cache=shared")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if _, err := db.Exec("CREATE TABLE orchard_schema AS SELECT ? AS version", schemaVersion); err != nil {
		return err
	}
	// The plugin sets up the schema of any in-memory database that it opens.
	if err := schema.CreateNamespaces(&config.SQL{
		PluginName:        sqliteplugin.PluginName,
		DatabaseName:      name,
		ConnectAttributes: map[string]string{"mode": "memory", "cache": "shared"},
	}, namespace); err != nil {
		return err
	}

	// A write-ahead log left by a deleted database would corrupt the new one.
	draft := path + ".new"
	for _, stale := range []string{draft, draft + "-journal", path + "-wal", path + "-shm"} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	f, err := os.OpenFile(draft, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }()
	_, err = db.Exec("VACUUM INTO ?", "file:"+uriPath(draft))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// sqliteCode returns the primary result code in err, or SQLITE_OK if there is none.
func sqliteCode(err error) int {
	var e *sqlite.Error
	if errors.As(err, &e) {
		return e.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}
