package activities

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/confine"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/internal/tool/workspace"
)

const workspaceKind = "workspace"

// callInWorkspace restores the call's tree, makes the call, and saves what it has changed.
func (j *job) callInWorkspace(ctx context.Context) (effect.Result, error) {
	use := j.Tool.Workspace
	ignore := workspace.Ignoring(j.code.Agents[0].Workspace().Ignore)
	if use.Tree == "" {
		return j.openWorkspace(ctx, ignore)
	}
	folder, err := resident.Get(ctx, j.Residents.Of(j.residentRun()), workspaceKind, func() (*workspace.Copy, error) {
		return workspace.NewCopy(j.Store, j.workflowID, workspace.CopiesIn(j.Home))
	})
	if err != nil {
		return failed(workspaceKind, fmt.Errorf("this worker cannot make a folder for the workspace: %w", err)), ctx.Err()
	}
	leave, err := folder.Enter(ctx, use.Tree, ignore, use.Saves)
	if isFolderFault(err) {
		return failed(workspaceKind, fmt.Errorf("the workspace cannot be restored: %w", err)), nil
	}
	if err != nil {
		return effect.Result{}, handBack{err} // The call has not begun.
	}
	defer leave()
	j.copy = folder
	result, err := j.callOnHost(ctx)
	if err != nil || !use.Saves {
		return result, err
	}
	result.Tree, err = folder.Save(ctx, ignore)
	if isFolderFault(err) {
		refusal := failed(workspaceKind, fmt.Errorf("what %s did to the workspace is undone: %w", j.Name, err))
		return effect.Result{Error: refusal.Error, Keeper: result.Keeper}, nil
	}
	return result, err
}

// isFolderFault is false for an error that may pass, such as the store's being away.
func isFolderFault(err error) bool { return errors.As(err, new(*workspace.Error)) || isPermanent(err) }

// inWorkspace turns a call's surroundings to the run's copy.
func (j *job) inWorkspace(env *toolenv.Env) {
	if j.copy == nil {
		return
	}
	options := j.code.Agents[0].Workspace()
	env.Dir = j.copy.Dir
	env.Workspace = &toolenv.Workspace{Temp: j.copy.Temp, Network: options.Network, Ignores: workspace.Ignoring(options.Ignore)}
	env.Ceiling.Unconfined = env.Ceiling.Unconfined && !j.Tool.Workspace.Confined
}

func (j *job) openWorkspace(ctx context.Context, ignore workspace.Ignore) (effect.Result, error) {
	folder, err := j.template()
	if err != nil {
		return failed(workspaceKind, err), nil
	}
	private := j.privatePaths(folder)
	tree, err := workspace.SaveTemplate(ctx, j.Store, j.workflowID, folder, func(path string, isDir bool) bool {
		return ignore(path, isDir) || slices.Contains(private, path) || (!isDir && workspace.IsDotenv(path))
	})
	if isFolderFault(err) {
		return failed(workspaceKind, fmt.Errorf("the workspace's template cannot be saved: %w", err)), nil
	}
	return effect.Result{Tree: tree}, err
}

// template gives the folder that a workspace begins as, without links, or nothing if it begins empty.
func (j *job) template() (string, error) {
	from, err := j.env.Text(j.code.Agents[0].Workspace().From)
	if err != nil || from == "" {
		return "", err
	}
	folder := filepath.FromSlash(from)
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(j.workdir, filepath.FromSlash(j.code.Agents[0].Dir), folder)
	}
	folder = confine.RealPath(folder)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace's template %q is not a folder on this worker", from)
	}
	if inside, err := filepath.Rel(confine.RealPath(j.Home), folder); j.Home != "" && err == nil && filepath.IsLocal(inside) {
		return "", fmt.Errorf("the workspace's template %q is in the data folder", from)
	}
	return folder, nil
}

// privatePaths are where a template holds the data folder or a dotenv file, which no run may see.
func (j *job) privatePaths(template string) (paths []string) {
	for _, private := range slices.Concat(j.env.Files(), []string{workspace.CopiesIn(j.Home), j.Home}) {
		if path, err := filepath.Rel(template, confine.RealPath(private)); err == nil && private != "" {
			paths = append(paths, filepath.ToSlash(path))
		}
	}
	return paths
}
