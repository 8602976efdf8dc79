package command

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/service"
)

type filesOptions struct {
	step int
	diff bool
	out  string
}

func (a *app) filesCommand() *cobra.Command {
	var o filesOptions
	cmd := &cobra.Command{
		Use:   "files ID [--at STEP] [--diff | --out DIR]",
		Short: "List a run's workspace, show its changes, or write it out",
		Example: `  orch files mender-4fq2 --diff
  orch files mender-4fq2 --at 7 --out before`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("at") && o.step < 1:
				return usagef("give --at with a step's number, as 'orch trace %s' shows it", term.ShellWord(args[0]))
			case cmd.Flags().Changed("out") && o.out == "":
				return usagef("--out needs a folder")
			case o.diff && o.out != "":
				return usagef("give --diff or --out, not both")
			}
			return a.withRun(cmd.Context(), args[0], func(ctx context.Context, id string) error { return a.files(ctx, id, o) })
		},
	}
	cmd.Flags().IntVar(&o.step, "at", 0, "take the files as this `step` left them")
	cmd.Flags().BoolVar(&o.diff, "diff", false, "print a unified diff from the run's first tree")
	cmd.Flags().StringVar(&o.out, "out", "", "write the files into this new or empty `folder`")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) files(ctx context.Context, id string, o filesOptions) error {
	w, err := a.service.Workspace(ctx, id, o.step)
	switch {
	case err != nil:
		return err
	case o.diff:
		return a.printPatches(ctx, w)
	case o.out != "":
		if err := w.WriteOut(ctx, o.out); err != nil {
			return fmt.Errorf("cannot write the workspace to %s: %w", o.out, err)
		}
		a.say("wrote %d entries to %s", len(w.Entries), o.out)
		if !a.json {
			return nil
		}
	}
	return a.printEntries(w)
}

type listedFile struct {
	Path string `json:"path"`
	Type string `json:"type"`
	Mode string `json:"mode"`
	Size int64  `json:"size"`
	Link string `json:"link,omitempty"`
}

func (a *app) printEntries(w *service.Workspace) error {
	listed := []listedFile{}
	for _, e := range w.Entries {
		file := listedFile{e.Path, "file", fmt.Sprintf("%04o", uint32(e.Mode.Perm())), e.Size, e.Link}
		name := e.Path
		switch e.Mode.Type() {
		case fs.ModeDir:
			file.Type, name = "dir", name+"/"
		case fs.ModeSymlink:
			file.Type, name = "link", name+" -> "+e.Link
		}
		if a.json {
			listed = append(listed, file)
		} else if err := a.print(fmt.Sprintf("%s %10d  %s", e.Mode, e.Size, term.Line(name))); err != nil {
			return err
		}
	}
	if !a.json {
		return nil
	}
	return a.printJSON(struct {
		Tree    string       `json:"tree"`
		Entries []listedFile `json:"entries"`
	}{w.Hash, listed})
}

// printPatches is exact in a pipe. At a terminal, Out spells out control characters.
func (a *app) printPatches(ctx context.Context, w *service.Workspace) error {
	patches, leftOut, err := w.Patches(ctx)
	if err != nil {
		return err
	}
	if leftOut > 0 {
		a.say("not shown: %d changes to git's own files and to kept output", leftOut)
	}
	if a.json {
		return a.printJSON(patches)
	}
	for _, patch := range patches {
		if _, err := io.WriteString(a.Out, patch.Diff); err != nil {
			return err
		}
	}
	return nil
}
