//go:build !noembed

package server

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	temporalschema "go.temporal.io/server/schema"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/node/home"
)

const retention = 90 * 24 * time.Hour

// pragmas are those of the server's connection.
var pragmas = map[string]string{
	"journal_mode": "wal", "synchronous": "full", "fullfsync": "on", "busy_timeout": "10000",
	"secure_delete": "on",     // so that an erased history leaves the file
	"cache_size":    "-16384", // in KiB
}

func durableSQL(path string) *config.SQL {
	attributes := maps.Clone(pragmas)
	attributes["mode"] = "rw"
	return &config.SQL{PluginName: sqliteplugin.PluginName, DatabaseName: uriPath(path), ConnectAttributes: attributes}
}

// uriPath escapes an absolute path for a file: URI, where ? # and % have meanings.
func uriPath(path string) string {
	u := url.URL{Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return "//" + u.EscapedPath()
}

// openDatabase opens an existing file, in SQLite's mode ro or rw.
func openDatabase(path, mode string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+uriPath(path)+"?mode="+mode+"&_pragma=busy_timeout=10000&_pragma=synchronous=full&_pragma=fullfsync=on")
}

// prepareDatabase leaves a database of this build's schema at path, in the data folder dir.
func prepareDatabase(dir, path string) error {
	// SQLite would open a read-only file and fail only at the first write.
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		_ = f.Close()
		return updateSchema(dir, path, temporalschema.Assets())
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

// updateSchema migrates a database of an older schema, and refuses one that it cannot use.
func updateSchema(dir, path string, schemaFiles fs.FS) error {
	current, err := parseStamp(currentStamp)
	if err != nil {
		return err
	}
	found, err := readStamp(path)
	switch code := sqliteCode(err); {
	case code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_ERROR,
		errors.Is(err, sql.ErrNoRows), errors.Is(err, errBadVersion):
		return fmt.Errorf("the database %s is corrupt or not Orchard's; restore it, or move its folder away to start with no runs: %w", path, err)
	case err != nil:
		return home.Explain(dir, err)
	case found == current:
		return nil
	case found.newerThan(current):
		return fmt.Errorf("the database %s has schema %s, but this orch reads up to %s; upgrade orch, or set ORCH_HOME to another folder", path, found, current)
	}
	if err := migrate(path, schemaFiles, found, current); err != nil {
		return fmt.Errorf("the database %s could not be migrated from schema %s to %s, and is as it was: %w", path, found, current, err)
	}
	return nil
}

// createDatabase builds the database in memory and copies it into place. It works
// once in a process, because Temporal's plugin never closes the one in memory.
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
	if _, err := db.Exec("CREATE TABLE orchard_schema AS SELECT ? AS version", currentStamp); err != nil {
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
	if err := removeIfPresent(path+"-wal", path+"-shm"); err != nil {
		return err
	}
	return copyDatabase(db, path)
}

// sqliteCode returns the primary result code in err, or SQLITE_OK if there is none.
func sqliteCode(err error) int {
	var e *sqlite.Error
	if errors.As(err, &e) {
		return e.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}
