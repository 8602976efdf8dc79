package machine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	firstBackoffMS = 500
	maxBackoffMS   = 60_000
	// lostRetries are free of provider_wait, since a dead worker says nothing of the provider.
	lostRetries = 10
	maxQuirks   = 12
)

// modelCall is one step: its attempts at a model and its fallbacks, each with a reservation.
type modelCall struct {
	Name        string          `json:"name"`
	Summary     string          `json:"summary"`
	Keep        bool            `json:"keep,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	SchemaName  string          `json:"schema_name,omitempty"`
	MaxTokens   int             `json:"max_tokens,omitempty"`
	Temperature *float64        `json:"temperature,omitempty"`
	choice

	// Shrinks is set when the caller answers errOverflow by making the conversation smaller.
	Shrinks bool `json:"shrinks,omitempty"`
	Partial bool `json:"partial,omitempty"` // a reply that was cut off will do, as no program sees it
	// TakesCutCall is set when the caller has the model try again after a reply that was cut off in a call.
	TakesCutCall bool `json:"takes_cut_call,omitempty"`
	// Steerable lets people's messages join its requests, and Heard has those that did.
	Steerable bool     `json:"steerable,omitempty"`
	Heard     []string `json:"heard,omitempty"`

	tries
}

// tries is the progress of a modelCall, which starts anew with each step.
type tries struct {
	Counted   bool           `json:"counted,omitempty"`
	Model     int            `json:"model,omitempty"`
	Models    []modelHealth  `json:"models,omitempty"`
	InFlight  bool           `json:"in_flight,omitempty"`
	Turn      int            `json:"turn,omitempty"`
	Resend    bool           `json:"resend,omitempty"` // the last attempt was lost or never sent, so a mock's turn is not used up
	Overflows int            `json:"overflows,omitempty"`
	Lost      int            `json:"lost,omitempty"`
	GiveUpAt  int64          `json:"give_up_at,omitempty"`
	Lowered   *policy.Breach `json:"lowered,omitempty"`
	Limit     int            `json:"limit,omitempty"` // the max_tokens of the last attempt
}

type modelHealth struct {
	Faults    int                `json:"faults,omitempty"`
	NotBefore int64              `json:"not_before,omitempty"`
	Out       bool               `json:"out,omitempty"`
	Fitted    bool               `json:"fitted,omitempty"`  // the conversation was compacted for its window
	Ceiling   int                `json:"ceiling,omitempty"` // on max_tokens, since a request with more was too large
	Last      *effect.ModelFault `json:"last,omitempty"`
}

func modelName(model ir.Model) string  { return model.Provider + "/" + model.Name.String() }
func modelKey(agent, model int) string { return fmt.Sprintf("%d/%d", agent, model) }

// advance gives the reply, which it has added to the conversation. Until there
// is one it parks t, and must be called again. A cap that stops it is a *policy.Breach.
func (c *modelCall) advance(m *Machine, t *task, talk *conversation) (*effect.ModelReply, error) {
	_, agent := m.here(t)
	if c.Models == nil {
		c.Models = c.candidates(m.program.Agents[agent].Models)
		if len(c.Models) == 0 {
			return nil, value.Errorf("provider", "the agent has no model")
		}
	}
	result := t.takeResult()
	if c.InFlight {
		c.InFlight = false
		talk.note(result)
		if result.Capped {
			c.Lowered = m.sharedBreach(t, result)
			if result.Reply == nil {
				return nil, c.Lowered
			}
		}
		if result.Reply != nil && result.Reply.Finish == effect.CutOff && c.Lowered != nil && !c.Partial && !result.Capped {
			c.warnOfCappedThought(m, t, agent)
			return nil, c.cutByCap(m, t)
		}
		if result.Reply != nil {
			return c.conclude(m, agent, talk, result.Reply)
		}
		if result.Error != nil {
			return nil, result.Error
		}
		if result.Fault != nil && result.Fault.Overflow && c.Shrinks && c.Overflows < maxOverflows {
			c.Overflows++
			m.learnWindow(agent, c, talk, result.Fault.Window)
			return nil, errOverflow
		}
		if result.Fault == nil || !result.Fault.Overflow || !c.refit(m, talk, agent, result.Fault.Window) {
			c.noteFault(m, t, agent, result)
		}
	}
	next := -1
	for i, health := range c.Models {
		if !health.Out && (next < 0 || max(health.NotBefore, m.Now) < max(c.Models[next].NotBefore, m.Now)) {
			next = i
		}
	}
	if next < 0 {
		return nil, c.failure(m.program.Agents[agent].Models)
	}
	if wait := c.Models[next].NotBefore - m.Now; wait > 0 {
		c.Models[next].NotBefore = 0
		m.sleep(t, "wait for "+modelName(m.program.Agents[agent].Models[next]), wait)
		return nil, nil
	}
	if room := c.room(m, agent, next); c.Shrinks && next != talk.Counter && room > 0 && talk.Likely > room && !c.Models[next].Fitted {
		c.Models[next].Fitted, c.Model, c.Resend = true, next, false // its server may cut the prompt in silence
		c.Overflows++
		return nil, errOverflow
	}
	return nil, c.send(m, t, talk, agent, next)
}

func (c *modelCall) send(m *Machine, t *task, sofar *conversation, agent, index int) error {
	talk := *sofar
	if c.Steerable { // They stay in the inbox until it is certain that the request is made.
		talk = m.withMessages(talk)
	}
	model := m.program.Agents[agent].Models[index]
	call := effect.ModelCall{
		Model: index, Transcript: talk.Transcript, System: talk.System, Tools: talk.Tools, Messages: slices.Clip(talk.Messages), Keep: c.Keep,
		Schema: c.Schema, SchemaName: c.SchemaName, MaxTokens: c.fittedLimit(m, &talk, agent, index), Temperature: model.Temperature, Quirks: m.Quirks[modelKey(agent, index)],
	}
	if c.Temperature != nil {
		call.Temperature = c.Temperature
	}
	asked := effect.Effect{Name: c.Name, Summary: c.Summary, Model: &call}
	c.describe(&asked, model)
	if !c.Counted {
		if breach := m.Ledger.CheckStep(t.Ambient.Scope); breach != nil && !m.excused(&asked) {
			return m.breached(t, breach)
		}
	}
	// A schema may be sent both as such and in the prompt.
	prompt := talk.bound(index) + 2*int64(len(c.Schema))
	prompt = m.showFiles(&call, &talk, agent, prompt)
	m.fuel -= reserveFuel
	reservation, breach := m.Ledger.Reserve(t.Ambient.Scope, m.price(agent, index), prompt, int64(call.MaxTokens))
	if breach != nil {
		if !m.excused(&asked) {
			return m.breached(t, breach)
		}
		reservation = &policy.Reservation{Scope: t.Ambient.Scope, MaxTokens: int64(call.MaxTokens)}
	}
	if reservation == nil {
		m.decide(t, "reserve", "waits", "other calls hold what the caps leave")
		m.awaitSettlement(t)
		return nil
	}
	if !c.Counted {
		m.Ledger.CountStep(t.Ambient.Scope)
	}
	if model.Provider == ir.MockProvider {
		script := m.program.Agents[agent].Dir + "/" + model.Name.String()
		if !c.Resend || index != c.Model {
			c.Turn = m.MockTurns[script]
			m.MockTurns[script]++
		}
		call.Turn = c.Turn
	}
	call.MaxTokens = int(reservation.MaxTokens)
	if m.Version.Has(rules.RepliesFit) {
		c.Limit = call.MaxTokens
	}
	if reservation.Amount > 0 && m.Version.Has(rules.BoundedPrompts) {
		call.Prompt = prompt
	}
	if m.Triggered && reservation.Amount > 0 {
		call.Shared = &effect.SharedCap{Agent: m.program.Agents[0].Name, Cap: m.spendCap(), Price: m.price(agent, index), Prompt: prompt}
	}
	c.Counted, c.InFlight, c.Resend, c.Model, c.Lowered = true, true, false, index, reservation.Lowered
	if c.Steerable {
		*sofar, c.Heard = talk, append(c.Heard, m.useMessages(t)...)
	}
	m.ask(t, asked).Reservation = reservation
	verdict := "allowed"
	if c.Lowered != nil {
		verdict = "lowered"
	}
	m.decide(t, "reserve", verdict, "$%s for %s, with max_tokens %d", reservation.Amount, modelName(model), call.MaxTokens)
	return nil
}

func (m *Machine) price(agent, model int) policy.Price {
	if price := m.program.Models[agent][model].Price; price != nil {
		return *price
	}
	return policy.Price{}
}

// settle charges an attempt, whether or not its task still wants the answer.
func (m *Machine) settle(p *pending, result effect.Result) {
	var spent, unconfirmed policy.Money
	if reply := result.Reply; reply != nil {
		used := reply.Tokens
		if !m.Version.Has(rules.BilledCosts) {
			used.Billed = 0
		}
		spent = m.price(p.Effect.Agent, p.Effect.Model.Model).Cost(used)
		if result.Past != nil {
			spent = result.Past.Cost
		}
		m.Ledger.Usage.InputTokens += reply.Tokens.Prompt()
		m.Ledger.Usage.OutputTokens += reply.Tokens.Output
	} else if result.Lost != "" || (result.Fault != nil && result.Fault.MaybeBilled) {
		unconfirmed = p.Reservation.Amount
	}
	m.Ledger.Settle(*p.Reservation, spent, unconfirmed)
	m.decided(p.Effect.At, "settle", "counted", "step %d spent $%s, and $%s unconfirmed", p.Effect.Step, spent, unconfirmed)
}

// cutByCap fails, unless the cap that lowered max_tokens has been raised or may be; then the call is made again.
func (c *modelCall) cutByCap(m *Machine, t *task) error {
	limit := m.Ledger.Scopes[c.Lowered.Scope].Limit(policy.MaxSpend)
	if limit.Grants > c.Lowered.Grants {
		return nil
	}
	return m.breached(t, &policy.Breach{Scope: c.Lowered.Scope, Limit: *limit})
}

func (c *modelCall) conclude(m *Machine, agent int, talk *conversation, reply *effect.ModelReply) (*effect.ModelReply, error) {
	done := *c
	c.tries = tries{}
	if reply.Finish == "" || reply.Finish == effect.CutOff && (c.Partial || c.TakesCutCall && reply.CutCall && done.Lowered == nil) {
		talk.accept(done.Model, reply)
		return reply, nil
	}
	message := "the model refused to answer"
	if reply.Finish == effect.CutOff {
		if done.Lowered != nil {
			return nil, done.Lowered
		}
		message = done.explainCut(m, agent, reply)
	} else if reply.Text != "" {
		message += ": " + value.Clip(reply.Text, maxRecordText)
	}
	return nil, failure("provider", value.Str(message), value.Map(
		entry("status", value.Null), entry("retryable", value.Bool(false)),
		entry("reason", value.Str(string(reply.Finish))), entry("text", value.Str(reply.Text))))
}

// noteFault decides when, if ever, the model that just failed is tried again.
func (c *modelCall) noteFault(m *Machine, t *task, agent int, result *effect.Result) {
	health, fault := &c.Models[c.Model], result.Fault
	c.Resend = fault == nil || result.Unsent
	if fault == nil {
		c.Lost++
		if c.Lost <= lostRetries {
			return
		}
		fault = &effect.ModelFault{Message: "the call was lost: " + result.Lost, Retryable: true}
	}
	key := modelKey(agent, c.Model)
	if fault.Quirk != "" && health.Faults < maxQuirks {
		if !slices.Contains(m.Quirks[key], fault.Quirk) { // a sibling may have learnt it meanwhile
			m.Quirks[key] = append(slices.Clip(m.Quirks[key]), fault.Quirk)
			m.warn(t, fault.Message)
		}
		health.Faults++
		return
	}
	if c.GiveUpAt == 0 {
		c.GiveUpAt = m.after(m.providerWait(t))
	}
	backoff := m.backoff(health.Faults)
	health.Faults++
	health.Last = fault
	health.NotBefore = max(m.after(fault.RetryAfterMS), min(m.after(backoff), c.GiveUpAt))
	health.Out = !fault.Retryable || health.NotBefore > c.GiveUpAt || m.Now >= c.GiveUpAt
}

// backoff gives the milliseconds to wait after some earlier faults. Runs that failed together spread out, by up to a quarter.
func (m *Machine) backoff(faults int) int64 {
	wait := min(firstBackoffMS<<min(faults, 10), maxBackoffMS)
	return int64(wait + wait*m.jitter()/1024)
}

// jitter is a number below 256 that differs between runs and steps, but not on replay.
func (m *Machine) jitter() int {
	sum := m.LastStep * 97
	for i := range len(m.ID) {
		sum = (sum*31 + int(m.ID[i])) % 65521
	}
	return sum % 256
}

func (c *modelCall) failure(models []ir.Model) error {
	var message string
	for i, health := range c.Models {
		if health.Last == nil { // It belongs to another block.
			continue
		}
		if message != "" {
			message += "; then "
		}
		message += modelName(models[i]) + ": " + health.Last.Message
	}
	last, status := c.Models[c.Model].Last, value.Null
	if last.Status != 0 {
		status = value.Int(int64(last.Status))
	}
	return failure("provider", value.Str(message), value.Map(entry("status", status), entry("retryable", value.Bool(last.Retryable))))
}
