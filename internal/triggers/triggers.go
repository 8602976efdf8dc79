// Package triggers starts an agent's runs on a schedule and for files, under one spend cap.
package triggers

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
)

// Session is the session of every triggered run.
const Session = "default"

// Options gives the second input of a triggered run.
func Options(handler ir.Trigger) contract.Options {
	return contract.Options{Session: Session, Handler: handler, Triggered: true}
}

// Agent keeps one agent's triggers in step with its current version. It is for one goroutine.
type Agent struct {
	Name      string
	Store     *store.Store
	Client    client.Client
	Namespace string

	hash    string
	current *ir.Agent
}

// Standing is an agent's current version, and what its triggers have spent.
type Standing struct {
	*ir.Agent
	Spend store.TriggerSpend
	Cap   policy.Money
}

// Standing reads the store.
func (a *Agent) Standing(ctx context.Context) (Standing, error) {
	deployed, err := a.Store.Current(ctx, a.Name)
	if err != nil {
		return Standing{}, err
	}
	if deployed.Program != a.hash {
		encoded, err := a.Store.Program(ctx, deployed.Program)
		if err != nil {
			return Standing{}, err
		}
		program, err := ir.Decode(encoded)
		if err != nil {
			return Standing{}, err
		}
		a.hash, a.current = deployed.Program, &program.Agents[0]
	}
	spend, err := a.Store.TriggerSpend(ctx, a.Name)
	return Standing{a.current, spend, policy.UnattendedCap(a.current.Policy.MaxSpend)}, err
}

// Capped reports whether the triggers wait for the cap to be lifted.
func (s Standing) Capped() bool { return s.Spend.Stopped(s.Cap) }

// pausedByCap starts our note on a Schedule, and tells our pause from an operator's.
const pausedByCap = "Paused at the spend cap"

// Note says why the triggers wait, and how to go on.
func (s Standing) Note() string {
	return fmt.Sprintf("%s of $%s (max_spend) that the triggers of %s share. To go on, run `orch deploy --reset-spend %[3]s`, or deploy it with a higher max_spend.",
		pausedByCap, s.Cap, s.Name)
}
