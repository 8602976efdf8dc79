package activities

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/confine"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// unable is the error of a worker that lacks a key, a variable, a pack or a flag, which another may have.
type unable struct{ error }

// mayPassOn reports whether another worker may be asked in this one's place.
func (j *job) mayPassOn() bool { return j.Run.Patient && j.HostQueue != "" }

// lack tells what keeps this worker from even beginning the job.
func (j *job) lack() (err error) {
	switch j.Kind() {
	case effect.KindModel:
		if j.Model.Model >= 0 && j.Model.Model < len(j.agent.Models) {
			err = j.lackOfModel(j.agent.Models[j.Model.Model])
		}
	case effect.KindContext:
		if embeddings := j.agent.Memory.Embeddings; embeddings != nil {
			err = j.lackOfModel(*embeddings)
		}
	case effect.KindTool:
		err = j.lackOfTool()
	case effect.KindSecret:
		_, err = j.secretAnswer()
	case effect.KindAffinity:
		// The host that is chosen now must be able to run the run's later local calls too.
		if !j.Affinity.Release {
			err = cmp.Or(append(hostRefusals(j.code, j.Ceiling), j.unreadable(j.code)...)...)
		}
	case effect.KindCompact, effect.KindBegin, effect.KindCommit, effect.KindTimer, effect.KindApproval, effect.KindReceive, effect.KindUnknown:
	}
	return err
}

func (j *job) lackOfModel(m ir.Model) error {
	_, keyErr := j.env.APIKey(m)
	_, nameErr := j.env.Text(m.Name)
	_, addressErr := j.env.Text(m.BaseURL)
	return cmp.Or(keyErr, nameErr, addressErr)
}

func (j *job) lackOfTool() error {
	if refusal := j.Ceiling.Refusal(j.Tool.Resource); refusal != nil {
		return refusal
	}
	if use := j.Tool.Workspace; use != nil && use.Tree == "" {
		_, err := j.template()
		return err
	}
	_, toolErr := j.findTool()
	_, argsErr := j.toolArgs()
	_, settingsErr := j.settingsOf(j.Tool.Pack)
	return cmp.Or(toolErr, argsErr, settingsErr)
}

func (j *job) unreadable(p *ir.Program) (problems []error) {
	for _, name := range p.Env {
		// A provider's own variable may serve as its key without being open to programs.
		if _, err := j.env.Lookup(name); err != nil && !slices.Contains(ir.ProviderKeyVariables(), name) {
			problems = append(problems, err)
		}
	}
	return problems
}

// hostRefusals lists the kinds of local call that a program can make and a ceiling forbids.
func hostRefusals(p *ir.Program, ceiling toolenv.Ceiling) (refusals []error) {
	if refusal := ceiling.Refusal(ir.ShellHost); refusal != nil && p.RunsCommands() {
		refusals = append(refusals, refusal)
	}
	if p.RunsCommands() && p.Agents[0].Workspace() != nil && !ceiling.Unconfined {
		if err := confine.Available(); err != nil {
			refusals = append(refusals, fmt.Errorf("this worker cannot confine a workspace's commands, and lacks --allow-unconfined: %w", err))
		}
	}
	usesMCP := slices.ContainsFunc(p.Agents, func(a ir.Agent) bool { return len(a.MCP) > 0 })
	if refusal := ceiling.Refusal(effect.MCPResource); refusal != nil && usesMCP {
		refusals = append(refusals, refusal)
	}
	return refusals
}

// Lacks lists what a worker with this configuration lacks of what a program may need.
func Lacks(cfg Config, p *ir.Program) (lacks []string) {
	a := &activities{Config: cfg}
	j := &job{activities: a, env: a.env(program{Program: p})}
	problems := append(hostRefusals(p, cfg.Ceiling), j.env.Err(), a.missingPack(p))
	for _, agent := range p.Agents {
		if agent.Policy.AllowLocalHTTP && cfg.Ceiling.NoLocalHTTP {
			problems = append(problems, errors.New("this worker blocks local addresses: start it with --allow-local-http"))
		}
		for _, m := range agent.Models {
			if agent.UsesModel {
				problems = append(problems, j.lackOfModel(m))
			}
		}
		if embeddings := agent.Memory.Embeddings; embeddings != nil {
			problems = append(problems, j.lackOfModel(*embeddings))
		}
	}
	problems = append(problems, j.unreadable(p)...)
	for _, problem := range problems {
		if problem != nil && !slices.Contains(lacks, problem.Error()) {
			lacks = append(lacks, problem.Error())
		}
	}
	return lacks
}

func (a *activities) missingPack(p *ir.Program) error {
	for _, agent := range p.Agents {
		for _, use := range agent.Packs {
			for _, tool := range use.Pack.Tools {
				if _, ok := a.Registry.Lookup(use.Pack.Name, tool.Name); !ok {
					return fmt.Errorf("agent %s cannot run: %w", agent.Name, missingTool(use.Pack.Name, tool.Name))
				}
			}
		}
	}
	return nil
}
