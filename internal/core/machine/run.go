package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	rootTask       = 1
	runScope       = 1
	firstLockWait  = 50
	longestLockGap = 15_000
)

const (
	locking    phase = "locking"
	starting   phase = "starting"
	turning    phase = "turning"
	settling   phase = "settling"
	committing phase = "committing"
	abandoning phase = "abandoning"
)

// run is the root task's routine: it takes the session, then runs and commits
// each turn. Its locals are the last turn's arguments.
type run struct {
	Phase  phase    `json:"phase"`
	Turns  []int    `json:"turns"` // the functions still to run
	Locks  []string `json:"locks,omitempty"`
	WaitMS int64    `json:"wait_ms,omitempty"`
	Task   int      `json:"task,omitempty"`
	// Entered is set once the run has asked for its session or a commit, and so has something to give up.
	Entered bool   `json:"entered,omitempty"`
	Version *int64 `json:"version,omitempty"` // of the state that it loaded
}

func (m *Machine) root() *run { return m.Tasks[rootTask].Frames[0].Native.routine.(*run) }
func (r *run) last() bool     { return len(r.Turns) <= 1 }

func (m *Machine) begin() error {
	if !slices.Contains([]contract.WhenBusy{"", contract.Queue, contract.Reject}, m.WhenBusy) {
		return fmt.Errorf("when_busy is %s or %s; to steer the open turn, send it the signal %s", contract.Queue, contract.Reject, effect.SteerLetter)
	}
	agent := &m.program.Agents[0]
	entry, args, err := m.entry(agent)
	if err != nil {
		return err
	}
	r := &run{Phase: locking, Turns: []int{entry}}
	if h := agent.Handler(ir.OnStart); h != nil && h.Func != entry && !m.SkipStart {
		r.Turns = []int{h.Func, entry}
	}
	r.Locks = m.program.Locks(m.WhenBusy)

	t, err := m.spawn(&task{Ambient: ambient{Agents: []int{0}}})
	if err != nil {
		return err
	}
	t.push(args...)
	t.enter(r, len(args))
	whole := policy.Scope{Policy: true, Ask: agent.Policy.AskOnViolation}
	if !agent.Policy.MaxSpend.IsNull() || !m.Attended {
		whole.Limits = []policy.Limit{spendLimit(m.spendCap())}
	}
	m.enterScope(t, whole)
	return m.checkPrices(t)
}

// entry finds the function that the run was started for, and reads its arguments.
func (m *Machine) entry(agent *ir.Agent) (fn int, args []value.Value, err error) {
	var skills []string
	for _, fn := range agent.Tools {
		f := &m.program.Funcs[fn]
		if f.Kind != ir.FuncSkill {
			continue
		}
		skills = append(skills, f.Name)
		if f.Name != m.Skill {
			continue
		}
		if len(m.Input) == 0 || string(m.Input) == "null" {
			m.Input = json.RawMessage("{}")
		}
		if args, err = typejson.Arguments(m.program.Program, f, m.Input, m.Version); err != nil {
			return 0, nil, fmt.Errorf("bad arguments for %s: %w", m.program.Signature(f), err)
		}
		return fn, args, nil
	}
	others := "it has no skills"
	if skills != nil {
		others = "its skills are " + strings.Join(skills, ", ")
	}
	if m.Skill != "" {
		return 0, nil, fmt.Errorf("%s has no skill %q; %s", agent.Name, m.Skill, others)
	}
	if m.Handler == "" {
		m.Handler = ir.OnMessage
	}
	h := agent.Handler(m.Handler)
	if h == nil {
		return 0, nil, fmt.Errorf("%s has no `on %s` handler; %s", agent.Name, value.Clip(string(m.Handler), 40), others)
	}
	params := m.program.Funcs[h.Func].Params
	if len(params) == 0 {
		return h.Func, nil, nil
	}
	input, err := m.readJSON(m.Input)
	switch typ := params[0].Type; {
	case err == nil && input.Kind() == value.KindStr && typ.Kind != ir.TypeStr && typ.Kind != ir.TypeAny && typ.Kind != ir.TypeJSON:
		input, err = typejson.FromReply(m.program.Program, typ, input.Str())
	case err != nil || (input.Kind() != value.KindStr && typ.Kind == ir.TypeStr):
		return 0, nil, fmt.Errorf(`the input of %s must be a JSON string, such as "hello"; for an object of arguments start %[1]s.SKILL (%s)`, agent.Name, others)
	default:
		input, err = typejson.Coerce(m.program.Program, typ, input)
	}
	return h.Func, []value.Value{m.widen(input)}, err
}

func completion(v value.Value) *Outcome {
	result, err := value.JSON(v)
	if err != nil {
		return &Outcome{Status: Failed, Kind: "runtime", Text: "the result is too large: " + err.Error()}
	}
	return &Outcome{Status: Completed, Result: result, Text: v.String()}
}

// end finishes the turn with an outcome, cancelling all its work.
func (m *Machine) end(outcome *Outcome) {
	m.Ending, m.Idle = outcome, 0
	for _, id := range sortedKeys(m.Tasks) {
		if id != rootTask {
			m.discard(m.Tasks[id])
		}
	}
	for _, step := range sortedKeys(m.Pending) {
		m.cancelEffect(step)
	}
	root := m.Tasks[rootTask]
	root.Awaits, root.Result, m.root().Phase = 0, nil, settling
	m.wake(rootTask)
	if m.IsEnding() {
		m.giveBackKept(func(*keptLetter) bool { return true }, "the run ended before anything took it")
	}
}

func (r *run) resume(m *Machine, t *task) error {
	var err error
	switch r.Phase {
	case locking:
		err = r.lock(m, t)
	case starting:
		err = r.startTurn(m, t)
	case turning:
		turn := m.Tasks[r.Task]
		if !turn.Finished {
			t.Parked = true
			return nil
		}
		var v value.Value
		if v, err = m.collect(turn); err == nil {
			m.end(completion(v))
		}
	case settling:
		if len(m.Pending) > 0 {
			m.awaitSettlement(t)
		} else {
			err = r.commit(m, t)
		}
	case committing:
		if err = errorOf(t.takeResult(), "runtime", "saving the turn"); err == nil {
			r.next(m)
		}
	case abandoning:
		t.takeResult() // if it failed, a worker's sweep frees the session
		m.Done = true
	}
	if err != nil {
		e := m.asThrown(err)
		outcome := &Outcome{Status: Failed, Kind: e.kind(), Text: e.Error(), Trace: m.trace(e.Sites)}
		if m.isStop(e) {
			outcome.Status, outcome.Kind = Halted, ""
		}
		m.end(outcome)
	}
	return nil
}

func (r *run) lock(m *Machine, t *task) error {
	if r.Locks == nil {
		r.Phase = starting
		return nil
	}
	result := t.takeResult()
	if result != nil {
		if err := errorOf(result, "runtime", "loading the session"); err != nil {
			return err
		}
	}
	if result == nil || result.Session == nil { // the first time, or after a wait
		begin := &effect.Begin{Memories: r.Locks, Alone: m.WhenBusy != ""}
		if m.Version.Has(rules.SessionQueue) {
			begin.Began, r.Entered = m.Began, true
		}
		m.ask(t, effect.Effect{Name: "session.begin", Begin: begin})
		return nil
	}
	m.LockedBy = result.Session.LockedBy
	if m.LockedBy != "" && m.WhenBusy == contract.Reject {
		return value.Errorf(contract.Busy, "run %s has a turn open in the session %q", m.LockedBy, m.Session)
	}
	if m.LockedBy != "" {
		r.wait(m, t, result.Session.Silent)
		return nil
	}
	if m.Version.Has(rules.SessionQueue) {
		r.Version = new(result.Session.Version)
	}
	for _, stored := range result.Session.State {
		for i, s := range m.program.States {
			if s.Name == stored.Name && m.program.Agents[s.Agent].Memory.Name == stored.Memory {
				m.Variables[i] = m.restoreVariable(t, s, stored.Value)
			}
		}
	}
	if at := m.sessionTree(); at >= 0 {
		m.Workspace.Tree = m.Variables[at].Str()
	}
	r.Phase = starting
	return nil
}

// wait parks the run until it is woken. It polls instead if it is of version 1, or waits for a run that wakes nobody.
func (r *run) wait(m *Machine, t *task, polls bool) {
	if m.Version.Has(rules.SessionQueue) && !polls {
		m.ask(t, effect.Effect{Name: "sleep", Summary: "wait for its turn in the session", Timer: &effect.Timer{Until: m.after(maxWait), Wakeable: true}})
		return
	}
	r.WaitMS = min(max(r.WaitMS+r.WaitMS/4, firstLockWait), longestLockGap)
	m.sleep(t, "wait for the session, which run "+m.LockedBy+" holds", r.WaitMS+r.WaitMS*int64(m.jitter())/256)
}

// restoreVariable fits a stored value to a declaration that may have changed since, and loses nothing if it cannot.
func (m *Machine) restoreVariable(t *task, s ir.State, stored value.Value) value.Value {
	if stored.IsNull() || typejson.Fits(m.program.Program, s.Type, stored) {
		return stored
	}
	fitted, err := typejson.Coerce(m.program.Program, s.Type, stored)
	if err != nil {
		m.warn(t, fmt.Sprintf("state %s keeps a stored value that does not fit its type: %v", s.Name, err))
		return stored
	}
	return fitted
}

func (r *run) startTurn(m *Machine, t *task) error {
	if m.Stop != nil {
		return value.Errorf(stoppedKind, "%s", m.Stop)
	}
	p := m.program.Agents[0].Policy
	for _, agent := range sortedKeys(m.Accounts) { // counts are a turn's, and spend is the run's
		account := m.Ledger.Scopes[m.Accounts[agent]]
		account.Steps, account.ToolCalls = 0, 0
	}
	outer := t.Ambient
	m.enterScope(t, policy.Scope{Limits: countLimits(p), Policy: true, Ask: p.AskOnViolation})
	turn, err := m.spawn(t)
	m.restore(t, outer)
	if err != nil {
		return err
	}
	r.Phase, r.Task, turn.Watcher, t.Parked = turning, turn.ID, t.ID, true
	if r.last() {
		turn.push(t.locals()...)
	}
	if m.program.Funcs[r.Turns[0]].Kind == ir.FuncSkill {
		turn.enter(&procedureCall{Func: r.Turns[0], Counted: true}, len(turn.stack))
		return nil
	}
	return m.enterCode(turn, &value.Closure{Func: r.Turns[0]})
}

func (r *run) commit(m *Machine, t *task) error {
	if m.Ending.Status != Completed && m.Ending.Status != Halted {
		r.abandon(m, t)
		return nil
	}
	commit := effect.Commit{Exchanges: m.withNotes(m.Exchanges), Locked: r.Locks, Version: r.Version, Release: r.last() || m.Ending.Status == Halted}
	for i, s := range m.program.States {
		if !m.Changed[i] {
			continue
		}
		v := m.Variables[i]
		if _, err := v.MarshalJSON(); err != nil {
			return fmt.Errorf("state %s: %w", s.Name, err)
		}
		v.Keep()
		commit.State = append(commit.State, effect.Variable{Memory: m.program.Agents[s.Agent].Memory.Name, Name: s.Name, Value: v})
	}
	m.Exchanges = nil
	clear(m.Changed)
	if commit.State == nil && commit.Exchanges == nil && (r.Locks == nil || !commit.Release) {
		r.next(m)
		return nil
	}
	r.Phase, r.Entered = committing, m.Version.Has(rules.SessionQueue)
	m.ask(t, effect.Effect{Name: "session.commit", Commit: &commit})
	return nil
}

// abandon ends a run that has failed or is canceled. It lets the next turn begin, and shuts out a commit that is still on its way.
func (r *run) abandon(m *Machine, t *task) {
	notes := m.Notes()
	if !r.Entered && notes == nil {
		m.Done = true
		return
	}
	r.Phase, r.Entered, m.LockedBy, m.Deeds = abandoning, false, "", deeds{}
	m.ask(t, effect.Effect{Name: "session.release", Commit: &effect.Commit{Exchanges: notes, Locked: r.Locks, Abandon: true}})
}

func (r *run) next(m *Machine) {
	m.Deeds = deeds{}
	if r.last() || m.Ending.Status == Halted {
		m.Done = true
		return
	}
	r.Turns, r.Phase, m.Ending = r.Turns[1:], starting, nil
}
