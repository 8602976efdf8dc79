// Package embedded shares one Temporal server among all the processes that use
// a data folder. It does not link the server; package server does.
//
// Three file locks, which the system releases however a process ends, keep order:
//
//   - Every client holds clients.lock shared. The server retires only while it
//     holds that lock exclusively, so it never leaves from under a newcomer.
//   - The server holds server.lock until its process ends. The record of its
//     address counts only while that lock is held.
//   - A client holds start.lock while it finds or starts the server.
package embedded

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// ServeCommand is the hidden first argument that makes the binary act as
	// the server. The second argument is the data folder.
	ServeCommand = "__server"
	// Namespace is the one namespace that the server is set up with.
	Namespace = "default"
	// PortTaken is what a server prints when it lost a port to another process
	// and starting it again should help.
	PortTaken = "a port was taken while the server was starting"

	pollInterval = 2 * time.Millisecond
)

// Folder is the part of a data folder that belongs to the server.
type Folder string

// FolderIn returns the server's folder inside the data folder home.
func FolderIn(home string) Folder { return Folder(filepath.Join(home, "temporal")) }

// Database is the path of the server's SQLite file.
func (f Folder) Database() string { return f.path("temporal.db") }

// Log is the path of the server's error log.
func (f Folder) Log() string { return f.path("server.log") }

// LastPort is the path of the file that remembers which port the server last had.
func (f Folder) LastPort() string { return f.path("port") }

func (f Folder) clientsLock() string     { return f.path("clients.lock") }
func (f Folder) serverLock() string      { return f.path("server.lock") }
func (f Folder) startLock() string       { return f.path("start.lock") }
func (f Folder) record() string          { return f.path("server.json") }
func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// record is what a server publishes once it answers.
type record struct {
	Address string `json:"address"`
	PID     int    `json:"pid"`
}

// readRecord reports false for a record that is missing or still being written.
func (f Folder) readRecord() (record, bool) {
	var r record
	data, err := os.ReadFile(f.record())
	ok := err == nil && json.Unmarshal(data, &r) == nil
	return r, ok
}

func (f Folder) serverAlive() (bool, error) {
	lock := flock.New(f.serverLock(), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return !free, lock.Close()
}

// replaced reports whether path no longer leads to the file it once did.
func replaced(path string, was os.FileInfo) bool {
	now, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	return !os.SameFile(was, now)
}

// Exists reports whether the data folder home holds a server's database.
func Exists(home string) bool {
	_, err := os.Stat(FolderIn(home).Database())
	return err == nil
}

// PID returns the process ID of the server of home, and whether one is serving.
func PID(home string) (int, bool) {
	folder := FolderIn(home)
	if alive, err := folder.serverAlive(); err != nil || !alive {
		return 0, false
	}
	r, ok := folder.readRecord()
	return r.PID, ok
}
