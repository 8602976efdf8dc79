package command

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) devCommand() *cobra.Command {
	var (
		agents, listen string
		web            apiOptions
	)
	cmd := &cobra.Command{
		Use:     "dev [--agents DIR]",
		Short:   "Serve a folder's agents and the console, and redeploy on save",
		Example: "  orch dev --agents .",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.dev(cmd.Context(), agents, listen, web) },
	}
	cmd.Flags().StringVar(&agents, "agents", ".", "the `folder` of programs")
	cmd.Flags().StringVar(&listen, "ui", "", "the UI's `host:port`, on loopback (default port 8233, or any free one)")
	cmd.Flags().StringVar(&web.listen, "api", "", "the API's `[host:]port` (default "+usualAPIAddress+", or any free port)")
	web.bindOrigins(cmd)
	return cmd
}

const (
	// settleTime lets an editor finish saving, which may take it several steps.
	settleTime = 150 * time.Millisecond
	devDrain   = 2 * time.Second
)

func (a *app) dev(ctx context.Context, dir, listen string, web apiOptions) error {
	workdir, err := service.ExistingFolder(dir)
	if err != nil {
		return err
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching %s: %w", dir, err)
	}
	defer func() { _ = watcher.Close() }()
	listener, err := web.openForDev()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := a.service.Connect(ctx); err != nil {
		return err
	}
	url, stopUI, err := a.ServeUI(a.service.Node.Address, listen)
	if err != nil {
		return err
	}
	defer stopUI()

	d := &deployer{app: a, dir: dir, watcher: watcher, folders: map[string]string{}, deployed: map[string]int{}}
	defer d.watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := d.deploy(ctx); err != nil {
		return err
	}
	w, err := a.service.Serve(ctx, service.WorkerSpec{Workdir: workdir, WorkdirOf: d.folderOf, Trusted: true, Drain: devDrain, Hooks: a.sayHooks()})
	if err != nil {
		return err
	}
	defer w.Stop()
	token, stopAPI := a.startDevAPI(ctx, listener, web.Options)
	defer stopAPI()
	const banner = "Temporal UI:     %s\nTemporal server: %s\nTask queue:      %s\nAPI:             http://%s\nAPI token:       %s\nConsole:         http://%[4]s/console/"
	if err := a.print(fmt.Sprintf(banner, url, a.service.Node.Address, a.service.Queue, listener.Addr(), token)); err != nil {
		return err
	}
	return d.redeployOnSave(ctx, w)
}

// deployer keeps the deployed agents the same as a folder's files. A file with errors keeps its last good version.
type deployer struct {
	*app
	dir     string
	watcher *fsnotify.Watcher

	shown    []string       // the last diagnostics
	deployed map[string]int // the last version announced, by agent
	watching sync.WaitGroup // for each of those agents' files

	mu      sync.Mutex
	folders map[string]string // by agent
}

func (d *deployer) folderOf(agent string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.folders[agent]
}

func (d *deployer) redeployOnSave(ctx context.Context, w *node.Worker) error {
	// The first scan, like any that finds a new folder, read files before it watched them.
	settled := time.After(settleTime)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-w.Failed():
			return err
		case err := <-d.watcher.Errors:
			d.say("warning: watching %s: %v", d.dir, err)
		case <-d.watcher.Events:
		case <-settled:
			settled = nil
			watched := len(d.watcher.WatchList())
			if err := d.deploy(ctx); err != nil && ctx.Err() == nil {
				d.say("error: %v", err)
			}
			if len(d.watcher.WatchList()) <= watched {
				continue
			}
		}
		if settled == nil { // not put off by later events, or a busy log file would hold every save back
			settled = time.After(settleTime)
		}
	}
}

func (d *deployer) deploy(ctx context.Context) error {
	found, err := d.service.Scan(d.dir)
	if err != nil {
		return err
	}
	for _, folder := range found.Folders {
		if err := d.watcher.Add(folder); err != nil {
			found.Messages = append(found.Messages, fmt.Sprintf("warning: cannot watch %s: %v", folder, err))
		}
	}
	for _, text := range found.Messages {
		if !slices.Contains(d.shown, text) {
			d.say("%s", text)
		}
	}
	d.shown = found.Messages
	for _, p := range found.Programs {
		d.mu.Lock()
		d.folders[p.Agent()] = p.Folder
		d.mu.Unlock()
		current, _, err := d.service.Deploy(ctx, p, service.DeployOptions{Synced: d.deployed[p.Agent()]})
		if err != nil {
			return err
		}
		if d.deployed[current.Agent] == current.Version {
			continue
		}
		if d.deployed[current.Agent] == 0 {
			files := d.service.FileWatcher(current.Agent, func() string { return d.folderOf(current.Agent) }, d.say)
			d.watching.Go(func() { files.Watch(ctx) })
		}
		d.deployed[current.Agent] = current.Version
		d.say("deployed %s version %d", current.Agent, current.Version)
	}
	return nil
}
