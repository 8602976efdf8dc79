package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/node/home"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/chromium"
	"github.com/orchard/orchard/internal/tool/mcpclient"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor [FILE]",
		Short:   "Check the set-up, and what a program needs of it",
		Example: "  orch doctor desk.orch",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d := &doctor{app: a}
			if d.checkStore(cmd.Context(), d.checkHome()) {
				d.checkTemporal(cmd.Context())
			} else {
				d.note("temporal", warning, "not checked, until the fault above is mended")
			}
			d.checkHost()
			for _, file := range args {
				d.checkProgram(file)
			}
			return d.conclude()
		},
	}
	a.bindJSON(cmd)
	return cmd
}

const (
	checkTimeout = 10 * time.Second
	// recentPoll is longer than one poll, which lasts a minute, and shorter than the server's memory of dead workers.
	recentPoll = 90 * time.Second
)

type health string

const (
	healthy health = "ok"
	warning health = "warning" // runs work, but something is missing
	fault   health = "fault"
)

var healthMarks = map[health]string{healthy: "✓", warning: "!", fault: "✗"}

type finding struct {
	Name   string   `json:"name"`
	Status health   `json:"status"`
	Detail string   `json:"detail"`
	Fix    []string `json:"fix,omitempty"` // commands
}

type doctor struct {
	*app
	findings []finding
}

func (d *doctor) note(name string, status health, detail string, fix ...string) {
	d.findings = append(d.findings, finding{name, status, detail, fix})
}

// judge notes err at the given gravity, or else that all is well.
func (d *doctor) judge(name string, err error, gravity health, well string) (ok bool) {
	if err != nil {
		d.note(name, gravity, err.Error())
	} else {
		d.note(name, healthy, well)
	}
	return err == nil
}

func (d *doctor) conclude() (err error) {
	ok := !slices.ContainsFunc(d.findings, func(f finding) bool { return f.Status == fault })
	if d.json {
		err = d.printJSON(struct {
			OK     bool      `json:"ok"`
			Checks []finding `json:"checks"`
		}{ok, d.findings})
	} else {
		var lines []string
		for _, f := range d.findings {
			text := strings.Join(append([]string{f.Detail}, f.Fix...), "\n")
			lines = append(lines, fmt.Sprintf("%s %-17s  %s", healthMarks[f.Status], f.Name, strings.ReplaceAll(text, "\n", "\n    ")))
		}
		err = d.print(strings.Join(lines, "\n"))
	}
	if err == nil && !ok {
		return exitError{code: exitFailed}
	}
	return err
}

// checkHome makes no data folder: where there is none, it tries the folder that would hold it.
func (d *doctor) checkHome() (ok bool) {
	dir, detail := d.home(), d.home()+" can be written to"
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		detail = d.home() + " will be made when it is needed"
	}
	probe, err := os.MkdirTemp(dir, ".probe-")
	if err == nil {
		err = os.Remove(probe)
	}
	if err != nil {
		err = home.Explain(d.home(), pathCause(err))
	}
	gravity := fault
	if d.storeURL() != "" {
		gravity = warning // a fleet's process has no use for it
	}
	return d.judge("data folder", err, gravity, detail)
}

func (d *doctor) storeURL() string { return cmp.Or(d.storeFlag, os.Getenv("ORCH_STORE")) }

func (d *doctor) checkStore(ctx context.Context, homeWorks bool) (ok bool) {
	kind := "PostgreSQL"
	if d.storeURL() == "" {
		if !homeWorks {
			return false
		}
		kind = "SQLite in the data folder"
	}
	if store.Absent(d.storeURL(), d.home()) {
		d.note("store", healthy, kind+", not made yet")
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	dir, err := filepath.Abs(d.home())
	if err != nil {
		return d.judge("store", err, fault, "")
	}
	s, err := store.Open(ctx, d.storeURL(), dir)
	if err != nil {
		return d.judge("store", err, fault, "")
	}
	agents, err := s.Agents(ctx)
	return d.judge("store", errors.Join(err, s.Close()), fault, fmt.Sprintf("%s; deployed agents: %d", kind, len(agents)))
}

func (d *doctor) checkTemporal(ctx context.Context) {
	l, err := d.connect(ctx, existing, nil)
	switch {
	case errors.Is(err, node.ErrNoData) && builtWithoutServer():
		d.note("temporal", fault, "this build has no embedded server: set TEMPORAL_ADDRESS")
		return
	case errors.Is(err, node.ErrNoData):
		d.note("temporal", healthy, "the embedded server, which the first run will start")
		return
	case err != nil:
		d.note("temporal", fault, err.Error())
		return
	}
	defer l.Close()
	d.note("temporal", healthy, l.Address+" answers")

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err = l.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: l.Namespace})
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		d.note("namespace", fault, l.Namespace+" does not exist; make it with:", d.temporalCommand(l, "namespace create"))
		return
	}
	if d.judge("namespace", err, fault, l.Namespace) {
		d.checkAttributes(ctx, l)
		d.checkWorkers(ctx, l)
	}
}

func builtWithoutServer() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && slices.Contains(strings.Split(s.Value, ","), "noembed")
	})
}

func (d *doctor) temporalCommand(l *link, operation string) string {
	line := "temporal operator " + operation + " --address " + shellWord(l.Address) + " --namespace " + shellWord(l.Namespace)
	if d.profile != "" {
		line += " --profile " + shellWord(d.profile)
	}
	return line
}

// checkAttributes asks as a worker does, by a query, since hosted servers refuse the operator API.
func (d *doctor) checkAttributes(ctx context.Context, l *link) {
	var missing, fix []string
	for _, name := range contract.SearchAttributes() {
		_, err := l.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: l.Namespace, Query: name + " = 'probe'", PageSize: 1})
		if _, refused := errors.AsType[*serviceerror.InvalidArgument](err); refused {
			missing = append(missing, name)
			fix = append(fix, d.temporalCommand(l, "search-attribute create")+" --name "+name+" --type Keyword")
		} else if err != nil {
			d.note("search attributes", warning, "cannot list runs: "+err.Error())
			return
		}
	}
	if missing == nil {
		d.note("search attributes", healthy, strings.Join(contract.SearchAttributes(), ", "))
		return
	}
	d.note("search attributes", warning, "the server lacks "+strings.Join(missing, ", ")+". Runs work, but cannot be searched for. To add them:", fix...)
}

func (d *doctor) checkWorkers(ctx context.Context, l *link) {
	queue, err := l.Client.DescribeTaskQueue(ctx, d.sharedQueue(), enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		d.note("workers", warning, "cannot ask who polls: "+err.Error())
		return
	}
	polling := 0
	for _, poller := range queue.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < recentPoll {
			polling++
		}
	}
	if polling == 0 {
		d.note("workers", warning, "none polls the queue "+d.sharedQueue()+". 'orch run' needs none; other runs wait for 'orch worker' or 'orch dev'")
		return
	}
	d.note("workers", healthy, fmt.Sprintf("%d polled the queue %s in the last %.0f s", polling, d.sharedQueue(), recentPoll.Seconds()))
}

func (d *doctor) checkHost() {
	path, err := chromium.Find()
	if err != nil {
		err = fmt.Errorf("for the browser pack only: %w", err)
	}
	d.judge("chromium", err, warning, path)

	var set, unset []string
	for _, name := range provider.Keyed {
		if variable := provider.KeyVariable(name); strings.TrimSpace(os.Getenv(variable)) != "" {
			set = append(set, variable)
		} else {
			unset = append(unset, variable)
		}
	}
	d.note("provider keys", healthy, "set: "+cmp.Or(strings.Join(set, ", "), "none")+"; not set: "+cmp.Or(strings.Join(unset, ", "), "none"))
}

// checkProgram checks what 'orch run' would need. It starts nothing, and calls nobody.
func (d *doctor) checkProgram(path string) {
	c := d.compile(path)
	p, messages := c.program, strings.Join(c.messages(), "\n")
	switch {
	case p == nil:
		d.note("program", fault, messages)
		return
	case messages != "":
		d.note("program", warning, messages)
	default:
		d.note("program", healthy, path+" is valid")
	}
	d.judge("model keys", p.checkSecrets(), fault, "none is missing")
	d.judge("prices", p.checkPrices(), fault, "each spend cap can be kept")
	env := secret.Load(p.Program, secret.Source{Workdir: p.folder, Dotenv: true})
	for _, name := range p.Env {
		_, err := env.Lookup(name)
		d.judge("env."+name, err, warning, "set") // a run may never read it
	}
	for _, agent := range p.Agents {
		if slices.ContainsFunc(agent.Packs, func(use ir.PackUse) bool { return use.Pack.Name == "browser" }) {
			_, err := chromium.Find()
			d.judge("browser pack", err, fault, agent.Name+" has a browser")
		}
		for _, declared := range agent.MCP {
			detail, err := findMCPServer(declared, env, filepath.Join(p.folder, filepath.FromSlash(agent.Dir)))
			d.judge("mcp "+declared.Alias, err, fault, detail)
		}
	}
}

// findMCPServer repeats none of the server's address or command, which may hold a secret.
func findMCPServer(declared ir.MCPServer, env *secret.Env, folder string) (string, error) {
	server, err := mcpclient.Declared(declared, env.Lookup)
	if err != nil || len(server.Command) == 0 {
		return "a URL, which was not called", err
	}
	command := server.Command[0]
	if filepath.Base(command) != command && !filepath.IsAbs(command) {
		command = filepath.Join(folder, command)
	}
	if _, err := exec.LookPath(command); err != nil {
		return "", fmt.Errorf("the command on line %d is not installed, or not on PATH", declared.Line)
	}
	return "its command is installed", nil
}
