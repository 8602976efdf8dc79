package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/confine"
)

// program is stored IR, which all runs of it share and none changes.
type program struct {
	*ir.Program
	encoded []byte
}

func (a *activities) program(ctx context.Context, hash string) (program, error) {
	if p, ok := a.programs.Get(hash); ok {
		return p, nil
	}
	encoded, err := a.Store.Program(ctx, hash)
	if err != nil {
		return program{}, err
	}
	decoded, err := ir.Decode(encoded)
	if _, tooNew := errors.AsType[*rules.TooNew](err); tooNew {
		return program{}, handBack{err}
	}
	if err != nil {
		return program{}, permanent{fmt.Errorf("program %s: %w", hash, err)}
	}
	p := program{decoded, encoded}
	a.programs.Put(hash, p, len(encoded))
	return p, nil
}

func (a *activities) pin(ctx context.Context, req effect.PinRequest) (effect.Pinned, error) {
	defer a.pulseOf(ctx).keepAlive(ctx)()
	return a.pinNow(ctx, req)
}

func (a *activities) pinNow(ctx context.Context, req effect.PinRequest) (effect.Pinned, error) {
	pinned, err := a.resolve(ctx, req)
	if isPermanent(err) {
		return effect.Pinned{Error: &effect.Failure{Kind: contract.BadInput, Message: value.Clip(err.Error(), maxErrorText)}}, nil
	}
	if back, ok := errors.AsType[handBack](err); ok {
		delay := min(time.Duration(activity.GetInfo(ctx).Attempt)*handBackStep, handBackLimit)
		return pinned, temporal.NewApplicationErrorWithOptions(back.Error(), "", temporal.ApplicationErrorOptions{NextRetryDelay: delay, Category: temporal.ApplicationErrorCategoryBenign})
	}
	if err != nil && activity.GetInfo(ctx).Attempt >= pinAttempts {
		return pinned, temporal.NewNonRetryableApplicationError(err.Error(), "runtime", nil)
	}
	return pinned, err
}

func (a *activities) resolve(ctx context.Context, req effect.PinRequest) (effect.Pinned, error) {
	hash, err := a.version(ctx, req)
	if err != nil {
		return effect.Pinned{}, err
	}
	p, err := a.program(ctx, hash)
	if err != nil {
		return effect.Pinned{}, err
	}
	if err := a.Only.admit(req, p); err != nil {
		return effect.Pinned{}, err
	}
	env := a.env(p)
	if err := runnable(p, req.Agent); err != nil {
		return effect.Pinned{}, permanent{err}
	}
	lack := errors.Join(a.missingPack(p.Program), env.Err())
	// A model whose name cannot be read here would have no price.
	if wanting := cmp.Or(lack, unnamedModel(p, env)); wanting != nil && a.HostQueue != "" && activity.GetInfo(ctx).Attempt <= pinOffers {
		return effect.Pinned{}, handBack{wanting}
	}
	if lack != nil {
		return effect.Pinned{}, permanent{lack}
	}
	pinned := effect.Pinned{Program: hash, IR: p.encoded, Store: a.Store.ID(), Machine: req.Machine, Unreadable: map[string]string{}}
	pinned.Fleet, pinned.HeartbeatTimeoutMS = a.HostQueue != "", a.HeartbeatTimeout.Milliseconds()
	pinned.Unconfined = p.Agents[0].Workspace() != nil && a.Ceiling.Unconfined && confine.Available() != nil
	pinned.SkipStart = a.Only != nil && req.Triggered
	pinned.Searchable = a.Searchable != nil && a.Searchable(ctx)
	for _, agent := range p.Agents {
		models := make([]effect.ModelInfo, len(agent.Models))
		for i, m := range agent.Models {
			models[i] = prices.Of(m, env.Text) // a name that cannot be read has no price, and fails its calls
		}
		pinned.Models = append(pinned.Models, models)
	}
	for _, name := range p.Env {
		if text, err := env.Lookup(name); err != nil {
			pinned.Unreadable[name] = err.Error()
		} else if text == "" {
			pinned.Empty = append(pinned.Empty, name)
		}
	}
	first := activity.GetInfo(ctx).WorkflowExecution
	return pinned, a.Store.BeginRun(ctx, store.Owner{Workflow: first.ID, FirstRun: first.RunID}, req.Session, hash)
}

// version gives the hash of the program to run.
func (a *activities) version(ctx context.Context, req effect.PinRequest) (string, error) {
	if req.Program != "" {
		return req.Program, nil
	}
	current, err := a.Store.Current(ctx, req.Agent)
	if !errors.Is(err, store.ErrNotFound) {
		return current.Program, err
	}
	deployed, err := a.Store.Agents(ctx)
	if err != nil {
		return "", err
	}
	if len(deployed) == 0 {
		return "", permanent{fmt.Errorf("unknown agent %q: no agent is deployed", req.Agent)}
	}
	names := make([]string, len(deployed))
	for i, d := range deployed {
		names[i] = d.Agent
	}
	return "", permanent{fmt.Errorf("unknown agent %q: the deployed agents are %s", req.Agent, strings.Join(names, ", "))}
}

func unnamedModel(p program, env *secret.Env) error {
	for _, agent := range p.Agents {
		for _, m := range agent.Models {
			if _, err := env.Text(m.Name); err != nil && agent.UsesModel {
				return err
			}
		}
	}
	return nil
}

// runnable fails unless the program can run as the named agent.
func runnable(p program, name string) error {
	if len(p.Agents) == 0 {
		return errors.New("the program is a library: it has no agent to run")
	}
	if name != "" && name != p.Agents[0].Name {
		return fmt.Errorf("unknown agent %q: this program's agent is %s", name, p.Agents[0].Name)
	}
	return nil
}
