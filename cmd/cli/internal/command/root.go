// Package command holds the commands of orch. It does not link the Temporal server, which its Host brings.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/packs/skill"
)

// Host is what the commands need from the process.
type Host struct {
	In          io.Reader
	Out, Err    io.Writer
	Interactive bool // a person types In and reads Err
	Color       bool // Err may have colour
	Packs       []skill.Pack

	Serve   func(ctx context.Context, home string) error
	ServeUI func(temporalAddress, listenAddress string) (url string, stop func(), err error)
}

// app is what all commands share.
type app struct {
	Host
	settings
	service      *service.Service // set once the command line is accepted
	unguardedErr io.Writer
	screen       *term.Screen   // Err
	keyboard     *term.Keyboard // In, if a person can be asked there
}

// Execute runs a command line, and gives its exit code.
func Execute(args []string, host Host) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once

	if len(args) == 2 && args[0] == embedded.ServeCommand {
		if err := host.Serve(ctx, args[1]); err != nil {
			fmt.Fprintln(host.Err, err)
			return exitFailed
		}
		return 0
	}

	a := &app{Host: host, unguardedErr: host.Err}
	a.screen = term.NewScreen(host.Err, host.Color)
	a.Err = a.screen
	if file, ok := host.In.(*os.File); ok && host.Interactive {
		a.keyboard = term.NewKeyboard(file)
		a.In = a.keyboard
	}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, protectText(root, args)...)) // given nil, cobra would read os.Args
	accepted := false
	root.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		accepted = true
		if a.service, err = service.Open(a.config, host.Packs...); err != nil {
			return err
		}
		a.service.AllowUnconfined = a.allowUnconfined
		a.service.Logger = a.logFile().logger()
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	if a.service != nil {
		a.service.Close()
	}
	if err != nil && !accepted {
		err = usagef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	return a.exitCode(ctx, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "orch",
		Short:         "Run Orchard agents durably",
		Example:       "  orch new desk\n  orch run desk.orch -t hello",
		SilenceUsage:  true,
		SilenceErrors: true,
		Version:       versionLine(),
	}
	root.Flags().BoolP("version", "V", false, "show the version of orch")
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	a.bind(root)
	addGroup(root, "Write an agent",
		a.newCommand(), a.checkCommand(), a.fmtCommand(), a.testCommand(), a.infoCommand(), a.compileCommand(), a.lspCommand())
	addGroup(root, "Start, continue or end a run",
		a.runCommand(), a.startCommand(), a.resumeCommand(), a.retryCommand(), a.upgradeCommand(), a.forkCommand(), a.cancelCommand())
	addGroup(root, "Talk to a run",
		a.approvalsCommand(), a.approveCommand(), a.denyCommand(), a.answerCommand(), a.sendCommand(), a.steerCommand(), a.stopCommand())
	addGroup(root, "See what happened",
		a.runsCommand(), a.statusCommand(), a.watchCommand(), a.traceCommand(), a.filesCommand(), a.auditCommand())
	addGroup(root, "Serve agents",
		a.devCommand(), a.serveCommand(), a.deployCommand(), a.agentsCommand(), a.workerCommand(), a.apiCommand(), a.mcpCommand())
	addGroup(root, "Manage access, spend and data",
		a.tokenCommand(), a.budgetCommand(), a.spendCommand(), a.memoryCommand(), a.eraseCommand(), a.gcCommand())
	const help = "Get help"
	addGroup(root, help, a.doctorCommand(), a.versionCommand())
	root.SetHelpCommandGroupID(help)
	root.SetCompletionCommandGroupID(help)
	a.bindUnconfined(root)
	return root
}

// addGroup adds commands that the help lists together, under the job that they do.
func addGroup(root *cobra.Command, job string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: job, Title: job + ":"})
	for _, command := range commands {
		command.GroupID = job
	}
	root.AddCommand(commands...)
}

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exitError ends the command with a code. Without a cause, all has been said already.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Unwrap() error { return e.cause }

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

var (
	errBadProgram  = exitError{code: exitUsage}
	errRunFailed   = exitError{code: exitFailed}
	errInterrupted = exitError{code: exitInterrupted}
)

func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// exitOf gives the exit that an error asks for.
func exitOf(err error) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	switch {
	case errors.Is(err, service.ErrNoHandler): // a run that was started without the check would fail, with this code
	case errors.Is(err, service.ErrUnknownAgent), service.KindOf(err) == service.Invalid:
		return exitError{exitUsage, err}
	}
	return exitError{exitFailed, err}
}

func (a *app) exitCode(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	if errors.Is(err, service.ErrNoAgents) {
		err = fmt.Errorf("%w; see 'orch deploy --help'", err)
	}
	exit := exitOf(err)
	if exit.cause != nil {
		a.say("error: %v", err)
	}
	return exit.code
}
