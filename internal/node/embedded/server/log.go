//go:build !noembed

package server

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"go.temporal.io/server/common/log/tag"

	"github.com/orchard/orchard/internal/node/embedded"
)

const (
	maxLogBytes  = 4 << 20
	maxLineBytes = 16 << 10
)

// errorLog is a Temporal logger that keeps errors in a file, and drops the older
// half of that file whenever it is full.
type errorLog struct {
	mu   sync.Mutex
	file *os.File
}

func openLog(path string) (*errorLog, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &errorLog{file: file}, debug.SetCrashOutput(file, debug.CrashOptions{})
}

func (*errorLog) Debug(string, ...tag.Tag) {}
func (*errorLog) Info(string, ...tag.Tag)  {}
func (*errorLog) Warn(string, ...tag.Tag)  {}

func (l *errorLog) Error(msg string, tags ...tag.Tag)  { l.write(format(msg, tags)) }
func (l *errorLog) DPanic(msg string, tags ...tag.Tag) { l.Error(msg, tags...) }

func (l *errorLog) Panic(msg string, tags ...tag.Tag) {
	l.Error(msg, tags...)
	panic(msg)
}

// Fatal must not return. It also tells the process that is waiting for the server why.
func (l *errorLog) Fatal(msg string, tags ...tag.Tag) {
	line := format(msg, tags)
	if msg == "Failed to start gRPC listener" {
		line = embedded.PortTaken + ": " + line
	}
	l.write(line)
	fmt.Fprintln(os.Stderr, line)
	os.Exit(1)
}

func format(msg string, tags []tag.Tag) string {
	var line strings.Builder
	line.WriteString(msg)
	for _, t := range tags {
		fmt.Fprintf(&line, " %s=%q", t.Key(), fmt.Sprint(t.Value()))
	}
	return line.String()[:min(line.Len(), maxLineBytes)]
}

// write ignores failures: there is nowhere left to report them.
func (l *errorLog) write(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if info, err := l.file.Stat(); err == nil && info.Size() >= maxLogBytes {
		recent := make([]byte, maxLogBytes/2)
		n, _ := l.file.ReadAt(recent, info.Size()-int64(len(recent)))
		if os.Truncate(l.file.Name(), 0) != nil {
			return
		}
		_, _ = l.file.Write(recent[:n])
	}
	_, _ = fmt.Fprintln(l.file, time.Now().UTC().Format(time.RFC3339), line)
}
