// Package machine runs Orchard IR as plain data. It does no I/O, reads no clock
// and never recurses for a call in the program: when a task needs the world, the
// machine hands out an effect and parks the task. So it can be saved at any pause.
package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/calendar"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// Version is the one that new runs pin.
const Version = rules.Newest

// Program is IR with what the worker knew when the run began. It is never changed.
type Program struct {
	*ir.Program
	Hash       string
	Models     [][]effect.ModelInfo
	Unreadable map[string]string
	Empty      []string
	Fleet      bool
	Unconfined bool
}

// Load joins decoded IR to the rest of what a run pinned.
func Load(program *ir.Program, pinned effect.Pinned) (*Program, error) {
	priced := func(agent ir.Agent, models []effect.ModelInfo) bool { return len(agent.Models) == len(models) }
	if len(program.Agents) == 0 || !slices.EqualFunc(program.Agents, pinned.Models, priced) {
		return nil, errors.New("what the run pinned does not fit its program")
	}
	return &Program{Program: program, Hash: pinned.Program, Models: pinned.Models, Unreadable: pinned.Unreadable, Empty: pinned.Empty, Fleet: pinned.Fleet, Unconfined: pinned.Unconfined}, nil
}

// Start describes a run.
type Start struct {
	Version   rules.Version     `json:"version"`
	ID        string            `json:"id"`
	Session   string            `json:"session"`
	Began     int64             `json:"began,omitempty"` // when Temporal took the run's start, in Unix microseconds
	Attended  bool              `json:"attended,omitempty"`
	SkipStart bool              `json:"skip_start,omitempty"`
	Triggered bool              `json:"triggered,omitempty"`
	WhenBusy  contract.WhenBusy `json:"when_busy,omitempty"`
	Handler   ir.Trigger        `json:"-"`
	Skill     string            `json:"-"` // called in place of a handler
	Input     json.RawMessage   `json:"-"`
	FirstStep int               `json:"-"` // for a run that is moved, whose earlier steps are taken
}

// state is all that a snapshot holds. Its maps are only looked up, or walked through sortedKeys.
type state struct {
	Start
	Program string `json:"program"`
	Now     int64  `json:"now"`

	Tasks    map[int]*task `json:"tasks"`
	LastTask int           `json:"last_task"`
	// Running is a stack, whose top runs: a new task goes first, until it has to wait.
	Running            []int `json:"running,omitempty"`
	Ready              []int `json:"ready,omitempty"`
	AwaitingSettlement []int `json:"line,omitempty"` // tasks that wait for another's effect to settle

	Pending  map[int]*pending `json:"pending"`
	Backlog  int              `json:"backlog,omitempty"` // how many of Pending need a worker
	LastStep int              `json:"last_step"`
	Ledger   policy.Ledger    `json:"ledger"`
	Accounts map[int]int      `json:"accounts,omitempty"` // each imported agent's scope

	Variables []value.Value     `json:"-"`
	Changed   []bool            `json:"changed,omitempty"`
	Exchanges []effect.Exchange `json:"exchanges,omitempty"` // not yet committed

	Activations int64 `json:"activations"`
	Effects     int64 `json:"effects"`
	Idle        int64 `json:"idle"`      // fuel burnt since the last effect
	Allocated   int   `json:"allocated"` // bytes since memory was last measured
	OutOfFuel   bool  `json:"out_of_fuel,omitempty"`
	OutOfMemory bool  `json:"out_of_memory,omitempty"`

	Failures        map[string]int      `json:"failures"`   // of a model's calls, by callKey
	UnknownOutcomes map[string]bool     `json:"doubtful"`   // those, and the effects by effectKey, whose outcome is unknown
	MockTurns       map[string]int      `json:"mock_turns"` // by script
	Quirks          map[string][]string `json:"quirks"`     // by modelKey
	Servers         map[string]*server  `json:"servers,omitempty"`
	Windows         map[string]int64    `json:"windows,omitempty"`      // learnt from overflows, by modelKey
	SeenChanges     map[string]bool     `json:"seen_changes,omitempty"` // that have cleared Failures
	// FoundEmpty has the variables that another worker than the first could read, and whether each is set to nothing.
	FoundEmpty map[string]bool `json:"found_empty,omitempty"`
	Revealed   []string        `json:"revealed,omitempty"`
	StoppedBy  policy.Cap      `json:"stopped_by,omitempty"`
	LockedBy   string          `json:"holder,omitempty"`

	Cap   *contract.Cap `json:"cap,omitempty"` // that StoppedBy names
	Inbox inbox         `json:"inbox,omitzero"`
	Stop  *stopping     `json:"stop,omitempty"`
	Deeds deeds         `json:"deeds,omitzero"`

	Warned    []string  `json:"warned,omitempty"` // the digests of results' warnings so far
	Workspace workspace `json:"workspace,omitzero"`

	// AsksBeforeRepeats is set once the run is known to repeat another's steps, so that it asks before a never-again effect.
	AsksBeforeRepeats bool `json:"cautious,omitempty"`
	// DiscardedSteps counts the replies that moves have not kept. They are in Usage, and in no scope.
	DiscardedSteps int64 `json:"discarded_steps,omitempty"`
	// RequestSuffix ends the IDs of requests after a reset, so that an answer meant for the abandoned branch fits none of them.
	RequestSuffix string `json:"request_suffix,omitempty"`
	// Zones has the rules of time zones that workers have given, by zoneLookup.key.
	Zones map[string][]calendar.Period `json:"zones,omitempty"`

	Ending *Outcome `json:"ending,omitempty"`
	Done   bool     `json:"done,omitempty"`
}

// Machine is one run of a program.
type Machine struct {
	state
	program  *Program
	tools    toolIndex
	liveness map[slotAt]bool // follows from the program
	fuel     int64
	output   Output
	// Decided, if set, hears of each decision of policy.
	Decided func(effect.Decision)
	// Uncut, if set, hears of each call that runs in the machine: with its whole Args as it starts, and its whole Text as it ends.
	Uncut func(effect.Record)
	// Past is set only while a run is being moved to this machine.
	Past Past
}

// Output is what the machine has asked for since it was last drained.
type Output struct {
	Effects []effect.Effect
	// Cancels are steps that are no longer wanted. One that is an activity must still be resolved.
	Cancels  []int
	Records  []effect.Record
	Receipts []effect.Receipt
	// Logs are for the worker's log, and never reach history.
	Logs []string
}

// Status tells how a run ended.
type Status string

// The ways to end.
const (
	Completed Status = "completed"
	Failed    Status = "failed"
	Halted    Status = "halted"
	Canceled  Status = "canceled"
)

// Outcome is the end of a run.
type Outcome struct {
	Status Status          `json:"status"`
	Result json.RawMessage `json:"result,omitempty"`
	Text   string          `json:"text,omitempty"` // the result as it prints, or the error's message
	Kind   string          `json:"kind,omitempty"`
	Trace  contract.Trace  `json:"trace,omitzero"`
}

// New prepares a run. Its error says what is wrong with the input or the program's prices.
func New(p *Program, start Start) (*Machine, error) {
	m := &Machine{program: p, state: state{
		Start: start, Program: p.Hash, LastStep: max(start.FirstStep-1, 0), Changed: make([]bool, len(p.States)),
		Tasks: map[int]*task{}, Pending: map[int]*pending{}, Failures: map[string]int{},
		UnknownOutcomes: map[string]bool{}, MockTurns: map[string]int{}, Quirks: map[string][]string{},
	}}
	for _, s := range p.States {
		m.Variables = append(m.Variables, s.Default)
	}
	return m, m.begin()
}

// Run computes until every task waits or about this much fuel is burnt, and
// reports whether there is more to compute. now is in Unix milliseconds.
func (m *Machine) Run(now, fuel int64) (burnt int64, more bool) {
	defer m.recoverFault()
	m.Now, m.fuel = now, fuel
	for m.fuel > 0 && !m.Done {
		t := m.next()
		if t == nil {
			break
		}
		before, effects := m.fuel, m.Effects
		answered := t.Result != nil
		err := m.step(t)
		if err != nil && answered && m.Past != nil {
			m.Past.Threw(t.answeredStep, m.asThrown(err).Error())
		}
		m.Idle += before - m.fuel
		if m.Effects != effects {
			m.Idle, m.OutOfFuel = 0, false
		}
		if err == nil && m.current(t) {
			err = m.checkResources()
		}
		if err != nil {
			before = m.fuel
			m.throw(t, err)
			m.Idle += before - m.fuel
		}
		if m.Stop != nil {
			m.interrupt(m.Pending[t.Awaits])
		}
		if t.Parked {
			m.shelve(t)
		}
		if m.Idle > idleFuel+idleGrace {
			m.end(&Outcome{Status: Failed, Kind: "runtime", Text: errNoFuel.Error()})
		}
	}
	more = !m.Done && (m.next() != nil || m.windDown())
	if !more {
		m.tendMessages()
	}
	if !more && !m.Done && len(m.Pending) == 0 {
		m.end(&Outcome{Status: Failed, Kind: "concurrency", Text: "deadlock: every task waits for another"})
		more = true
	}
	return fuel - m.fuel, more
}

// recoverFault turns a panic, which only damaged IR or a fault of ours can cause, into a failed run.
func (m *Machine) recoverFault() {
	if cause := recover(); cause != nil {
		m.Ending = &Outcome{Status: Failed, Kind: "runtime", Text: "the program's IR is damaged, or orch has a fault" + m.foreign(cause)}
		m.Done = true
	}
}

// foreign gives the end of a message whose cause a library or Go has worded. Such words may differ on a replay, so they go to the log.
func (m *Machine) foreign(cause any) string {
	words := fmt.Sprint(cause)
	if !m.Version.Has(rules.OwnWords) {
		return ": " + words
	}
	m.output.Logs = append(m.output.Logs, words)
	return "; the worker's log has the cause"
}

// Drain hands over what the machine has asked for.
func (m *Machine) Drain() Output {
	out := m.output
	m.output = Output{}
	return out
}

// Outcome is nil until the run is over and its effects have settled.
func (m *Machine) Outcome() *Outcome {
	if !m.Done {
		return nil
	}
	return m.Ending
}

// Cancel stops all work. The run ends once the effects in flight are resolved;
// a turn that is already being committed ends as it would have.
func (m *Machine) Cancel() {
	if !m.IsEnding() {
		m.end(&Outcome{Status: Canceled})
	}
}

// IsEnding reports whether the run's outcome is decided, though its effects may have yet to settle.
func (m *Machine) IsEnding() bool {
	return m.Ending != nil && (m.Ending.Status != Completed || m.root().last())
}

// RevealedNames lists the environment variables that are no longer secret.
func (m *Machine) RevealedNames() []string { return m.Revealed }

// Totals is the part of Progress that costs nothing to find.
func (m *Machine) Totals() contract.Progress {
	return contract.Progress{
		Usage: m.Ledger.Usage, MaxSpend: m.Ledger.Scopes[runScope].MaxSpend(), StoppedBy: string(m.StoppedBy), Cap: m.Cap,
		LockedBy: m.LockedBy, Kept: len(m.Inbox.Kept), Unused: m.Inbox.Unused, Tree: m.Workspace.Tree,
	}
}

// Progress describes where the run stands.
func (m *Machine) Progress() contract.Progress {
	p := m.Totals()
	for _, id := range sortedKeys(m.Ledger.Scopes) {
		if s := m.Ledger.Scopes[id]; s.Budget != "" {
			p.Budgets = append(p.Budgets, contract.Budget{At: s.Budget, Steps: s.Steps, ToolCalls: s.ToolCalls, Spend: s.Spent, MaxSpend: s.MaxSpend()})
		}
	}
	for _, e := range m.Waiting() {
		if held := m.Pending[e.Step].Reservation; held != nil {
			p.Reserved = p.Reserved.Plus(held.Amount)
		}
		p.Pending = append(p.Pending, e.Summary)
		if e.Approval != nil {
			p.Approvals = append(p.Approvals, *e.Approval)
		}
		if e.Receive != nil {
			p.Events = append(p.Events, *e.Receive)
		}
	}
	return p
}
