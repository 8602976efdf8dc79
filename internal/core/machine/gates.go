package machine

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	attendedWaitMS    = 60_000
	unattendedWaitMS  = 3_600_000
	maxApprovalLength = 256 << 10
)

var shellModes = []string{"never", "ask", "always"}

// policy gives the tightest permissions of the agents in t's call chain. Their caps are scopes.
func (m *Machine) policy(t *task) ir.Policy {
	tight := m.program.Agents[0].Policy
	// What an imported skill has read goes on to its caller.
	readsOutside := slices.ContainsFunc(m.program.Agents, func(a ir.Agent) bool { return a.ReadsOutside })
	for _, index := range t.Ambient.Agents {
		p := m.program.Agents[index].Policy
		if slices.Index(shellModes, p.AllowShell) < slices.Index(shellModes, tight.AllowShell) {
			tight.AllowShell = p.AllowShell
		}
		tight.InjectionRisk = tight.InjectionRisk && p.InjectionRisk
		tight.AllowUnsafeTools = tight.AllowUnsafeTools && p.AllowUnsafeTools
		tight.AllowMCP = tight.AllowMCP && p.AllowMCP
		tight.AllowLocalHTTP = tight.AllowLocalHTTP && p.AllowLocalHTTP
		tight.MaxDelegateDepth = min(tight.MaxDelegateDepth, p.MaxDelegateDepth)
		tight.MaxGenRetries = min(tight.MaxGenRetries, p.MaxGenRetries)
		tight.ApprovalTimeoutMS = min(tight.ApprovalTimeoutMS, p.ApprovalTimeoutMS)
		if p.ProviderWaitMS != nil && (tight.ProviderWaitMS == nil || *p.ProviderWaitMS < *tight.ProviderWaitMS) {
			tight.ProviderWaitMS = p.ProviderWaitMS
		}
	}
	if tight.AllowShell == "always" && readsOutside && !tight.InjectionRisk {
		tight.AllowShell = "ask"
	}
	return tight
}

func (m *Machine) providerWait(t *task) int64 {
	if wait := m.policy(t).ProviderWaitMS; wait != nil {
		return *wait
	}
	if m.Attended {
		return attendedWaitMS
	}
	return unattendedWaitMS
}

func (m *Machine) egress(t *task) effect.Egress {
	rules := effect.Egress{Local: m.policy(t).AllowLocalHTTP}
	for _, agent := range t.Ambient.Agents {
		if domains := m.program.Agents[agent].Policy.AllowedDomains; len(domains) > 0 {
			rules.Domains = append(rules.Domains, domains)
		}
	}
	return rules
}

// countLimits are an agent's caps on one turn.
func countLimits(p ir.Policy) []policy.Limit {
	return []policy.Limit{
		{Cap: policy.MaxSteps, Amount: p.MaxSteps},
		{Cap: policy.MaxRequests, Amount: p.MaxRequests},
		{Cap: policy.MaxToolCalls, Amount: p.MaxToolCalls},
	}
}

func spendLimit(amount policy.Money) policy.Limit {
	return policy.Limit{Cap: policy.MaxSpend, Amount: int64(amount)}
}

// spendCap is the cap on the whole run where it has one, and the one that triggered runs share.
func (m *Machine) spendCap() policy.Money {
	return policy.UnattendedCap(m.program.Agents[0].Policy.MaxSpend)
}

// enterAgent adds an imported agent's policy to those that bind t. All calls of its skills share its caps.
func (m *Machine) enterAgent(t *task, agent int) {
	if m.Accounts == nil {
		m.Accounts = map[int]int{}
	}
	if m.Accounts[agent] == 0 {
		p := m.program.Agents[agent].Policy
		limits := countLimits(p)
		if !p.MaxSpend.IsNull() {
			limits = append(limits, spendLimit(policy.MoneyOf(p.MaxSpend)))
		}
		m.Accounts[agent] = m.Ledger.Open(policy.Scope{Limits: limits, Policy: true, Ask: p.AskOnViolation})
	}
	t.Ambient.Agents = append(slices.Clip(t.Ambient.Agents), agent)
	m.enterScope(t, policy.Scope{Account: m.Accounts[agent]})
}

// limitsOf reads the caps of a budget or a delegation, each of which may be null.
func limitsOf(spend, steps, toolCalls value.Value) (limits []policy.Limit, err error) {
	if !spend.IsNull() {
		if spend.Kind() != value.KindMoney || spend.Rat().Sign() < 0 {
			return nil, value.Errorf("type", "a cap on spend must be money of $0 or more, not %s", value.Clip(spend.String(), 80))
		}
		limits = append(limits, spendLimit(policy.MoneyOf(spend)))
	}
	caps := [...]policy.Cap{policy.MaxSteps, policy.MaxToolCalls}
	for i, count := range [...]value.Value{steps, toolCalls} {
		if count.IsNull() {
			continue
		}
		if count.Kind() != value.KindInt || count.Int() < 0 {
			return nil, value.Errorf("type", "a cap on steps or tool calls must be an int of 0 or more, not %s", value.Clip(count.String(), 80))
		}
		limits = append(limits, policy.Limit{Cap: caps[i], Amount: count.Int()})
	}
	return limits, nil
}

// checkPrices refuses a spend cap that could not be kept, and warns of the same under the default cap.
func (m *Machine) checkPrices(t *task) error {
	capped := m.program.HasSpendCap()
	for a, agent := range m.program.Agents {
		for i, model := range agent.Models {
			if !agent.UsesModel || m.program.Models[a][i].Price != nil {
				continue
			}
			if capped {
				return policy.Unpriced(modelName(model))
			}
			if !m.Attended {
				m.warn(t, fmt.Sprintf("the price of %s is not known, so the $%s cap on unattended runs does not count it; %s", modelName(model), m.spendCap(), policy.PricingFix))
			}
		}
	}
	return nil
}

// countToolCall reports whether t may make a tool call now; if not, it fails or has been parked.
func (m *Machine) countToolCall(t *task) (bool, error) {
	delegated := t.Ambient.Delegations > 0
	if breach := m.Ledger.CheckToolCall(t.Ambient.Scope, delegated); breach != nil && !m.excused(nil) {
		return false, m.breached(t, breach)
	}
	m.Ledger.CountToolCall(t.Ambient.Scope, delegated)
	return true, nil
}

// breached fails with the breach, or parks t behind the one approval that would raise its cap.
func (m *Machine) breached(t *task, breach *policy.Breach) error {
	m.decide(t, "cap", "refused", "%s", breach)
	if !m.Ledger.Scopes[breach.Scope].Ask || breach.Amount == 0 {
		return breach
	}
	if breach.Denied {
		m.StoppedBy = breach.Cap
		return value.Errorf("denied", "%s, and more was not approved", breach)
	}
	m.awaitSettlement(t)
	for _, step := range sortedKeys(m.Pending) {
		if asked := m.Pending[step].Raises; asked != nil && asked.Scope == breach.Scope && asked.Cap == breach.Cap {
			return nil
		}
	}
	p := m.issue(t, m.approval(t, "policy", fmt.Sprintf("%s: allow %s more", breach, breach.Show(breach.Amount))))
	p.Task, p.Raises = 0, breach
	return nil
}

func (m *Machine) decideCap(breach *policy.Breach, answer *effect.Answer) {
	limit := m.Ledger.Scopes[breach.Scope].Limit(breach.Cap)
	if answer != nil && answer.Approve {
		limit.Grants++
	} else {
		limit.Denied = true
	}
}

// approval makes a request, which gets its ID when it is issued.
func (m *Machine) approval(t *task, kind, summary string) effect.Effect {
	return effect.Effect{Name: "approval", Summary: "approval: " + summary, Approval: &effect.Approval{
		Kind: kind, Summary: summary, Until: m.after(m.policy(t).ApprovalTimeoutMS),
	}}
}

// approved asks a person and parks t; called again when t resumes, it gives the answer.
func (m *Machine) approved(t *task, kind, summary string) (bool, error) {
	result := t.takeResult()
	short := value.Clip(summary, maxSummary)
	switch {
	case len(summary) > maxApprovalLength:
		return false, value.Errorf("policy", "a request for approval may hold at most %d KiB: %s", maxApprovalLength>>10, short)
	case result == nil:
		m.ask(t, m.approval(t, kind, summary))
		return false, nil
	case result.Answer == nil:
		return false, value.Errorf("denied", "nobody answered within %s: %s", value.Millis(m.policy(t).ApprovalTimeoutMS), short)
	case !result.Answer.Approve && result.Answer.By != "":
		return false, value.Errorf("denied", "denied by %s: %s", value.Clip(result.Answer.By, 200), short)
	case !result.Answer.Approve:
		return false, value.Errorf("denied", "denied: %s", short)
	}
	return true, nil
}
