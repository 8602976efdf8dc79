package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/service"
)

// agentInfo is what a program, with the agents that it imports, may touch and spend.
type agentInfo struct {
	Agent    string   `json:"agent"`
	Imports  []string `json:"imports"`
	Models   []string `json:"models"`
	Unpriced []string `json:"unpriced_models"`
	Handlers []string `json:"handlers"`
	Skills   []string `json:"skills"`
	Tools    []string `json:"tools"`
	Unsafe   []string `json:"unsafe"`
	Packs    []string `json:"packs"`
	MCP      []string `json:"mcp"`
	Env      []string `json:"env"`
	State    []string `json:"state"`
	Network  string   `json:"network"`
	Shell    string   `json:"shell"`

	MaxSteps     int64 `json:"max_steps"`
	MaxToolCalls int64 `json:"max_tool_calls"`
	// The worst cases are nil where there is no bound.
	WorstAttended   *policy.Money `json:"worst_case_spend"`
	WorstUnattended *policy.Money `json:"worst_case_spend_unattended"`
	AsksForMore     bool          `json:"asks_for_more"`
}

func (a *app) infoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "info FILE",
		Short:   "Show what an agent may touch, and the most that a run can spend",
		Example: "  orch info desk.orch",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := a.loadAgent(args[0])
			if err != nil {
				return err
			}
			info := describeProgram(p)
			return a.printResult(info, table(info.rows()))
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func describeProgram(p *service.Program) agentInfo {
	rules, none := p.Agents[0].Policy, []string{}
	info := agentInfo{
		Agent: p.Agent(), MaxSteps: min(rules.MaxSteps, rules.MaxRequests), MaxToolCalls: rules.MaxToolCalls, AsksForMore: rules.AskOnViolation,
		Imports: none, Models: none, Unpriced: none, Handlers: none, Skills: none, Tools: none, Unsafe: none, Packs: none, MCP: none, State: none,
		Env: append(none, p.Env...), Network: "none", Shell: rules.AllowShell,
	}
	for _, h := range p.Agents[0].Handlers {
		info.Handlers = append(info.Handlers, string(h.On))
	}
	for _, s := range p.States {
		info.State = append(info.State, s.Name+": "+p.TypeName(s.Type))
	}
	for i := range p.Agents {
		info.addAgent(p, i)
	}
	if slices.ContainsFunc(p.Agents, func(agent ir.Agent) bool { return agent.ReadsOutside }) {
		info.Network = strings.Join(rules.AllowedDomains, ", ")
		if info.Network == "" {
			info.Network = "any public host"
		}
		if rules.AllowLocalHTTP {
			info.Network += "; private addresses are allowed"
		}
		if rules.AllowShell == "always" && !rules.InjectionRisk {
			info.Shell = "ask"
		}
	}
	info.addSpend(p)
	return info
}

func (info *agentInfo) addAgent(p *service.Program, index int) {
	agent, owner := p.Agents[index], ""
	if index > 0 {
		info.Imports, owner = append(info.Imports, agent.Name), agent.Name+"."
	}
	for _, fn := range agent.Tools {
		f := &p.Funcs[fn]
		if f.Kind == ir.FuncSkill {
			info.Skills = append(info.Skills, owner+p.Signature(f))
		} else {
			info.Tools = append(info.Tools, owner+p.Signature(f))
		}
		if f.Unsafe {
			info.Unsafe = append(info.Unsafe, owner+f.Name)
		}
	}
	for _, use := range agent.Packs {
		if use.Settings.Len() > 0 {
			use.Pack.Name += " " + use.Settings.String()
		}
		info.Packs = append(info.Packs, owner+use.Pack.Name)
	}
	for _, server := range agent.MCP {
		info.MCP = append(info.MCP, owner+server.Alias+": "+server.Target.String())
	}
}

// addSpend finds the worst case from the caps, since nothing else bounds the size of a prompt.
func (info *agentInfo) addSpend(p *service.Program) {
	env, costs := p.LocalEnv(), false
	for _, agent := range p.Agents {
		if embeddings := agent.Memory.Embeddings; embeddings != nil && (embeddings.Pricing != nil || !ir.ProviderNamed(embeddings.Provider).Free) {
			costs = true
		}
		for _, model := range agent.Models {
			shown := model.Provider + "/" + model.Name.String()
			if model.Block != "" {
				shown = model.Block + ": " + shown
			}
			info.Models = append(info.Models, shown)
			if price := prices.Of(model, env.Text).Price; agent.UsesModel && price == nil {
				info.Unpriced = append(info.Unpriced, shown)
			} else if agent.UsesModel && *price != (policy.Price{}) {
				costs = true
			}
		}
	}
	switch limit := p.Agents[0].Policy.MaxSpend; {
	case len(info.Unpriced) > 0:
	case !costs:
		info.WorstAttended, info.WorstUnattended = new(policy.Money), new(policy.Money)
	case limit.IsNull():
		info.WorstUnattended = new(policy.UnattendedCap(limit))
	default:
		info.WorstAttended, info.WorstUnattended = new(policy.MoneyOf(limit)), new(policy.MoneyOf(limit))
	}
}

func (info agentInfo) rows() [][]string {
	rows := [][]string{{"agent", info.Agent}}
	for _, list := range []struct {
		label string
		items []string
	}{
		{"imports", info.Imports}, {"models", info.Models}, {"handlers", info.Handlers}, {"skills", info.Skills}, {"tools", info.Tools}, {"unsafe", info.Unsafe},
		{"packs", info.Packs}, {"mcp", info.MCP}, {"env", info.Env}, {"state", info.State}, {"network", []string{info.Network}}, {"shell", []string{info.Shell}},
	} {
		for _, item := range list.items {
			rows, list.label = append(rows, []string{list.label, item}), ""
		}
	}
	var worst string
	switch {
	case info.WorstUnattended == nil:
		worst = "unknown: there is no price for " + strings.Join(info.Unpriced, ", ")
	case info.WorstAttended == nil:
		worst = fmt.Sprintf("$%s a run when unattended; no bound under 'orch run', until max_spend is set", info.WorstUnattended)
	default:
		worst = fmt.Sprintf("$%s a run", info.WorstAttended)
	}
	if info.AsksForMore {
		worst += "; a person may approve more"
	}
	return append(rows, []string{"caps", fmt.Sprintf("%d steps and %d tool calls a turn", info.MaxSteps, info.MaxToolCalls)}, []string{"worst-case spend", worst})
}
