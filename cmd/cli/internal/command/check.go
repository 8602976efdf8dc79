package command

import (
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/compiler"
)

func (a *app) checkCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:     "check FILE...",
		Short:   "Check programs, and list their errors and warnings",
		Example: "  orch check desk.orch",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(_ *cobra.Command, paths []string) error { return a.check(paths, strict) },
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	a.bindJSON(cmd)
	return cmd
}

type checked struct {
	File        string                `json:"file"`
	OK          bool                  `json:"ok"`
	Diagnostics []compiler.Diagnostic `json:"diagnostics"`
}

func (a *app) check(paths []string, strict bool) error {
	// Nearly all that a check allocates is needed until it ends, so collecting often only costs time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var (
		all     []checked
		outcome error
	)
	for _, path := range paths {
		diagnostics := a.service.Check(path)
		failed := compiler.HasErrors(diagnostics) || strict && len(diagnostics) > 0
		result := checked{path, !failed, append([]compiler.Diagnostic{}, diagnostics...)}
		all = append(all, result)
		if !result.OK {
			outcome = errBadProgram
		}
		if a.json {
			continue
		}
		a.showDiagnostics(diagnostics)
		if result.OK {
			if err := a.print("✓ " + path + " is a valid Orchard 3.0 agent"); err != nil {
				return err
			}
		}
	}
	if a.json {
		if err := a.printJSON(all); err != nil {
			return err
		}
	}
	return outcome
}

func (a *app) compileCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "compile FILE [-o OUT]",
		Short:   "Write a program as JSON, which 'run' takes in place of source",
		Example: "  orch compile desk.orch -o desk.json",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.writeIR(args[0], out) },
	}
	cmd.Flags().StringVarP(&out, "output", "o", "-", "the `file` to write; - is standard output")
	return cmd
}

func (a *app) writeIR(path, out string) error {
	p, err := a.load(path)
	if err != nil {
		return err
	}
	if out == "-" {
		return a.print(string(p.Encoded))
	}
	if target, err := os.Stat(out); err == nil {
		for _, file := range p.Files {
			if source, err := os.Stat(filepath.Join(p.Folder, filepath.FromSlash(file))); err == nil && os.SameFile(source, target) {
				return usagef("-o %s would write over the program's source", out)
			}
		}
	}
	return writeOutput("-o", out, append(p.Encoded, '\n'))
}
