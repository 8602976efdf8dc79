package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/casetest"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

const (
	casesSuffix = ".test.yaml"
	maxCases    = 256 << 20
)

type caseReport struct {
	File   string   `json:"file"`
	Name   string   `json:"name"`
	Passed bool     `json:"passed"`
	Faults []string `json:"faults,omitempty"`
}

func (a *app) testCommand() *cobra.Command {
	var record string
	var accept bool
	cmd := &cobra.Command{
		Use:   "test [FILE|FOLDER...] [--record ID] [--accept-prompts]",
		Short: "Run agents' test cases, with no server or key",
		Long: `Run the cases in NAME.test.yaml against NAME.orch. Name either file, or a folder
to search; the default is the current one. --record adds a case made from a real run.
Such a case fails when its prompts change, until --accept-prompts saves them anew.`,
		Example: `  orch test
  orch test desk.orch
  orch test desk.orch --record desk-4fq2
  orch test --accept-prompts`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if !cmd.Flags().Changed("record") {
				return a.test(cmd.Context(), paths, accept)
			}
			if accept {
				return usagef("--record and --accept-prompts do not go together")
			}
			if len(paths) > 1 {
				return usagef("--record takes one FILE at most")
			}
			return a.withRun(cmd.Context(), record, func(ctx context.Context, id string) error { return a.record(ctx, id, paths) })
		},
	}
	cmd.Flags().StringVar(&record, "record", "", "add a case made from the run with this `ID`")
	cmd.Flags().BoolVar(&accept, "accept-prompts", false, "save the prompts of the cases that have saved_prompts, as they are now")
	a.bindJSON(cmd)
	return cmd
}

// programOf gives the program that a file of cases is for, or a program itself.
func programOf(path string) string {
	if stem, isCases := strings.CutSuffix(path, casesSuffix); isCases {
		return stem + ".orch"
	}
	return path
}

func casesOf(program string) string {
	return strings.TrimSuffix(program, filepath.Ext(program)) + casesSuffix
}

func findCases(paths []string) (programs []string, err error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, root := range paths {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return usagef("%s: %w", path, service.PathCause(err))
			case entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
				return filepath.SkipDir
			case !entry.IsDir() && (path == root || strings.HasSuffix(path, casesSuffix)):
				programs = append(programs, programOf(path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return programs, nil
}

func (a *app) test(ctx context.Context, paths []string, accept bool) error {
	programs, err := findCases(paths)
	if err != nil {
		return err
	}
	var reports []caseReport
	for _, program := range programs {
		p, err := a.loadAgent(program)
		if err != nil {
			return err
		}
		file := casesOf(program)
		text, err := service.ReadAtMost(file, maxCases)
		if err != nil {
			return usagef("%s: %w", file, service.PathCause(err))
		}
		cases, err := casetest.Parse(text)
		if err != nil {
			return usagef("%s: %w", file, err)
		}
		saved, err := readPrompts(file, cases)
		if err != nil {
			return err
		}
		for _, c := range cases {
			faults := saved.Run(ctx, p.Encoded, a.service.Packs, c, accept)
			reports = append(reports, caseReport{file, c.Name, faults == nil, faults})
		}
		if accept {
			saved.KeepOnly(cases)
		}
		if err := a.writePrompts(file, saved); err != nil {
			return err
		}
	}
	if reports == nil {
		return usagef("there are no cases: write them in NAME%s beside NAME.orch, or record one with --record", casesSuffix)
	}
	return a.reportCases(reports)
}

func (a *app) reportCases(reports []caseReport) (err error) {
	var lines []string
	failed := 0
	for _, r := range reports {
		verdict := "ok  "
		if !r.Passed {
			verdict, failed = "FAIL", failed+1
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", verdict, r.File, r.Name))
		for _, fault := range r.Faults {
			lines = append(lines, indent(fault, "       "))
		}
	}
	lines = append(lines, fmt.Sprintf("%d passed, %d failed", len(reports)-failed, failed))
	err = a.printResult(reports, strings.Join(lines, "\n"))
	if failed > 0 {
		return cmp.Or[error](err, errRunFailed)
	}
	return err
}

func (a *app) record(ctx context.Context, id string, paths []string) error {
	run, err := a.service.Runs.Status(ctx, id)
	if err != nil {
		return err
	}
	if run.State.Open() || run.State == runs.Canceled {
		return fmt.Errorf("run %s is %s; only one that completed, failed or halted can be recorded", id, run.State)
	}
	if len(paths) == 0 && run.Origin.File == "" {
		return usagef("name the agent's file: orch test FILE --record %s", term.ShellWord(id))
	}
	program := programOf(append(paths, filepath.Join(run.Origin.Folder, run.Origin.File))[0])
	p, err := a.loadAgent(program)
	if err != nil {
		return err
	}
	if p.Agent() != run.Agent {
		return usagef("run %s is of the agent %s, but %s has %s", id, run.Agent, program, p.Agent())
	}
	c, err := casetest.Record(a.service.Runs.History().Follow(ctx, id), run)
	if err != nil {
		return fmt.Errorf("run %s cannot be recorded: %w", id, err)
	}
	file := casesOf(program)
	if len(c.Model) > 0 {
		c.Expect.SavedPrompts = run.ID
	}
	saved, err := readPrompts(file, []casetest.Case{c})
	if err != nil {
		return err
	}
	c.Expect.SavedPrompts = saved.FreeName(c.Expect.SavedPrompts)
	written, err := addCase(file, c)
	if err != nil {
		return fmt.Errorf("%s: %w", file, service.PathCause(err))
	}
	a.say("added the case to %s", file)
	faults := saved.Run(ctx, p.Encoded, a.service.Packs, written, true)
	if err := a.writePrompts(file, saved); err != nil {
		return err
	}
	return a.reportCases([]caseReport{{file, c.Name, faults == nil, faults}})
}

// addCase gives the case as it will be read back, and changes nothing unless the whole file can be.
func addCase(file string, c casetest.Case) (casetest.Case, error) {
	before, err := service.ReadAtMost(file, maxCases)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	text, written, err := casetest.Append(before, c)
	if err != nil {
		return c, err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return c, err
	}
	_, err = out.Write(text)
	return written, cmp.Or(err, out.Close())
}
