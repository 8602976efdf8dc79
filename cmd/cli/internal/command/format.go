package command

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/service"
)

// maxFormatted is past the compiler's limit on a source file, so that the compiler is the one to name it.
const maxFormatted = 8 << 20

func (a *app) fmtCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt FILE... [--check]",
		Short: "Lay out source files in the standard way",
		Long:  "Rewrite files with standard spacing and four spaces a level. Comments, line breaks and meaning stay.",
		Example: `  orch fmt *.orch
  orch fmt --check desk.orch`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			changed, broken := []string{}, false
			for _, path := range paths {
				differs, err := a.format(path, !check)
				if err != nil && !errors.Is(err, errBadProgram) {
					a.say("%s: error: %v", path, service.PathCause(err))
				}
				broken = broken || err != nil
				if differs {
					changed = append(changed, path)
				}
			}
			err := a.listChanged(changed)
			switch {
			case broken:
				return errBadProgram
			case check && len(changed) > 0:
				return errRunFailed
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing: list the files that would change, and exit with 1 if there are any")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) listChanged(paths []string) (err error) {
	if a.json {
		return a.printJSON(paths)
	}
	for _, path := range paths {
		err = cmp.Or(err, a.print(path))
	}
	return err
}

func (a *app) format(path string, write bool) (differs bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() {
		return false, errors.New("it is not a regular file")
	}
	if info.Size() > maxFormatted {
		return false, errors.New("a source file may have at most 4 MiB")
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	after, diagnostics := compiler.Format(path, before)
	if compiler.HasErrors(diagnostics) {
		a.sayAll(service.Loaded{Diagnostics: diagnostics}.Messages())
		return false, errBadProgram
	}
	differs = !bytes.Equal(before, after)
	if differs && write {
		err = replaceFile(path, after, info.Mode().Perm())
	}
	return differs && err == nil, err
}

// replaceFile leaves the old content in place if the new cannot be written whole.
func replaceFile(path string, data []byte, mode os.FileMode) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(target), ".orch-fmt-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	_, err = temporary.Write(data)
	if err = cmp.Or(err, temporary.Chmod(mode), temporary.Sync(), temporary.Close()); err != nil {
		return fmt.Errorf("writing it: %w", err)
	}
	return os.Rename(temporary.Name(), target)
}
