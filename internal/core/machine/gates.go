package machine

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	attendedWaitMS   = 60_000
	unattendedWaitMS = 3_600_000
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
		m.noteCap(breach)
		return value.Errorf("denied", "%s, and more was %s", breach, attributed("not approved", "", breach.Reason))
	}
	if m.Stop != nil {
		t.freeze()
		return nil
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
	switch {
	case answer == nil:
		limit.Denied = true
	case answer.Approve:
		limit.Grants++
	default:
		limit.Denied, limit.Reason = true, answer.Reason
	}
}

// noteCap names the cap that has stopped something.
func (m *Machine) noteCap(breach *policy.Breach) {
	if budget := breach.Budget; budget != nil {
		m.stoppedAt(contract.Cap{Name: string(breach.Cap), Limit: budget.Amount(), At: budget.Owner()})
		return
	}
	at := m.program.Agents[0].Policy.Where[string(breach.Cap)]
	if scope := m.Ledger.Scopes[breach.Scope]; scope != nil && !scope.Policy {
		at = scope.Budget
	}
	for _, agent := range sortedKeys(m.Accounts) {
		if m.Accounts[agent] == breach.Scope {
			at = m.program.Agents[agent].Policy.Where[string(breach.Cap)]
		}
	}
	if at == "" {
		for _, d := range m.delegations() {
			if d.Span.Scope == breach.Scope {
				at = d.Span.Record.At
			}
		}
	}
	m.stoppedAt(contract.Cap{Name: string(breach.Cap), Limit: breach.Show(breach.Allowed()), At: at})
}

// noteDepth is noteCap for the depth of delegations.
func (m *Machine) noteDepth(t *task, depth int) {
	reached := contract.Cap{Name: "max_delegate_depth", Limit: fmt.Sprint(depth)}
	for _, agent := range t.Ambient.Agents {
		if p := m.program.Agents[agent].Policy; p.MaxDelegateDepth == depth {
			reached.At = p.Where[reached.Name]
		}
	}
	m.stoppedAt(reached)
}

func (m *Machine) stoppedAt(reached contract.Cap) {
	m.StoppedBy = policy.Cap(reached.Name)
	if m.Version.Has(rules.Inbox) {
		m.Cap = &reached
	}
}
