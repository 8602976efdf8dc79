package command

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// say writes a line of progress or diagnosis.
func (a *app) say(format string, args ...any) {
	fmt.Fprintf(a.Err, format+"\n", args...)
}

// warn says a warning, if there is one.
func (a *app) warn(text string) {
	if text != "" {
		a.say("warning: %s", text)
	}
}

func (a *app) sayAll(lines []string) {
	for _, line := range lines {
		a.say("%s", line)
	}
}

// print writes a line of the result.
func (a *app) print(line string) error {
	_, err := fmt.Fprintln(a.Out, line)
	return err
}

func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.Out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// printResult prints v with --json, and otherwise the text that words it.
func (a *app) printResult(v any, text string) error {
	if a.json {
		return a.printJSON(v)
	}
	return a.print(text)
}

// report is reportEnd, with the command that continues a run that failed.
func (a *app) report(run *runs.Run) error {
	err := a.reportEnd(run)
	if run.State == runs.Failed && run.ErrorKind != contract.BadInput && run.ErrorKind != contract.Busy {
		a.say("To continue it from what it has finished, with --to FILE if the program needs mending:\n    %s", a.commandLine("retry", run.ID))
	}
	return err
}

// reportEnd prints how a run ended, and fails unless it completed.
func (a *app) reportEnd(run *runs.Run) error {
	if a.json {
		if err := a.printJSON(run); err != nil {
			return err
		}
	}
	switch {
	case run.State != runs.Completed:
		a.say("%s", failure(run))
		return errRunFailed
	case a.json:
		return nil
	}
	return a.print(run.Reply())
}

// failure words the end of a run that did not complete.
func failure(run *runs.Run) string {
	text := "error"
	switch run.State {
	case runs.Halted:
		text = "halted"
	case runs.Canceled:
		text = fmt.Sprintf("run %s was canceled", run.ID)
	default:
		if run.ErrorKind != "" {
			text += " (" + run.ErrorKind + ")"
		}
	}
	if run.At != "" {
		text = run.At + ": " + text
	}
	if run.Error != nil {
		text += ": " + *run.Error
	}
	if run.State == runs.Failed {
		for _, frame := range run.Stack {
			text += "\n    at " + frame
		}
	}
	return text
}

// notice words a record, if it is one that is meant for a person.
func notice(record effect.Record) (string, bool) {
	switch {
	case record.Kind == "emit":
		return record.Text, true
	case record.Kind != "warning":
		return "", false
	case record.At != "":
		return record.At + ": warning: " + record.Text, true
	}
	return "warning: " + record.Text, true
}

// logFile is the log of the workers that run beside a person, whose terminal is for the run's own words.
// It is opened for each entry, as there are few, and so a quiet run makes none.
type logFile string

const maxLogSize = 4 << 20

func (a *app) logFile() logFile { return logFile(filepath.Join(a.service.Home, "worker.log")) }

func (path logFile) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(path, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (path logFile) Write(entry []byte) (int, error) {
	mode := os.O_APPEND
	if info, err := os.Stat(string(path)); err == nil && info.Size() > maxLogSize {
		mode |= os.O_TRUNC
	}
	f, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	return f.Write(entry)
}

// writeOutput writes the file that a flag names, but never over one of a kind that people write by hand.
func writeOutput(flag, path string, data []byte) error {
	byHand := slices.Contains([]string{".orch", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) || strings.HasPrefix(filepath.Base(path), ".env")
	if _, err := os.Stat(path); err == nil && byHand {
		return usagef("%s %s would write over a program's source, script or settings", flag, path)
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, service.PathCause(err))
	}
	return nil
}
