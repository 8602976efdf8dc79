package triggers

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/runs"
)

const (
	scanEvery = 250 * time.Millisecond
	// restFactor keeps the scans of a huge folder to a small part of one core.
	restFactor = 20
	// maxWorking bounds the runs of one watcher that are open and wait for no person.
	maxWorking = 8
)

// Watcher starts a run for each finished write in the folder of an agent's `on file`, and tells when the cap stops its triggers.
type Watcher struct {
	Agent
	Runs      *runs.Service
	Queue     string
	Workdir   func() string // the folder of the agent's file
	SkipStart bool
	Say       func(format string, args ...any)

	folder  folder
	handled map[write]bool
	stops   int64
	capped  bool
	working []string
}

// Watch goes on until ctx is done. It reports each trouble once, and keeps trying.
func (w *Watcher) Watch(ctx context.Context) {
	for trouble := ""; ; {
		rest, err := w.scan(ctx)
		if err == nil {
			trouble = ""
		} else if ctx.Err() == nil && err.Error() != trouble {
			trouble = err.Error()
			w.Say("warning: the triggers of %s are held up: %v", w.Name, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(rest, scanEvery)):
		}
	}
}

func (w *Watcher) scan(ctx context.Context) (rest time.Duration, err error) {
	standing, err := w.Standing(ctx)
	if err != nil {
		return 0, err
	}
	if was := w.capped; standing.Capped() != was {
		w.capped = !was
		if w.capped {
			w.Say("%s", standing.Note())
		} else {
			w.Say("the triggers of %s go on", w.Name)
		}
	}
	if standing.Handler(ir.OnFile) == nil || w.capped {
		return 0, nil
	}
	path, told := folderOf(standing.Agent, w.Workdir())
	if path != w.folder.path {
		if err := os.MkdirAll(path, 0o777); err != nil {
			return 0, err
		}
		w.folder, w.handled = folder{path: path}, map[write]bool{}
		w.Say("watching %s for %s", path, w.Name)
	}
	began := time.Now()
	finished, err := w.folder.finished(began)
	if err != nil {
		return 0, err
	}
	rest = restFactor * time.Since(began)
	// A run that the cap has stopped since leaves its write to be handled again.
	maps.DeleteFunc(w.handled, func(old write, _ bool) bool { return w.folder.since[old].IsZero() || w.stops != standing.Spend.Stops })
	w.stops = standing.Spend.Stops
	w.working = slices.DeleteFunc(w.working, func(id string) bool {
		run, err := w.Runs.Describe(ctx, id)
		return err != nil || run.State != runs.Running
	})
	for _, file := range finished {
		if w.handled[file] || len(w.working) == maxWorking {
			continue
		}
		if err := w.handle(ctx, standing.Handler(ir.OnFile).Folder, filepath.ToSlash(filepath.Join(told, file.name)), file); err != nil {
			return rest, err
		}
		w.handled[file] = true
	}
	return rest, nil
}

// handle starts the write's run, unless it has had one that the cap did not stop.
// Every server derives the same ID, so Temporal refuses a second start that the record came too late for.
func (w *Watcher) handle(ctx context.Context, written, path string, file write) error {
	if !utf8.ValidString(path) {
		w.Say("warning: passing over %q, whose name is not UTF-8", path)
		return nil
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", w.Name, filepath.ToSlash(filepath.Clean(written)), file.name, file.size, file.modified))
	first := fmt.Sprintf("%.40s-file-%.10x", w.Name, sum)
	id := first
	for attempt := 2; ; attempt++ {
		started, stopped, err := w.Store.TriggerRun(ctx, id)
		if err != nil || (started && !stopped) {
			return err
		}
		if !started {
			break
		}
		id = fmt.Sprintf("%s-%d", first, attempt)
	}
	input, err := json.Marshal(path)
	if err != nil {
		return err
	}
	options := Options(ir.OnFile)
	options.SkipStart = w.SkipStart
	switch err := w.Runs.StartOn(ctx, w.Queue, runs.Request{ID: id, Agent: w.Name, Input: input, Options: options}); {
	case err == nil:
		w.working = append(w.working, id)
		w.Say("%s: started for %s", id, path)
	case !errors.Is(err, runs.ErrExists):
		return err
	}
	return w.Store.NoteTriggerRun(ctx, id)
}
