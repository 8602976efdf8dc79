package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	unknownOutcome = "unknown_outcome"
	maxArguments   = 16 << 20
)

// packCall counts and validates a call of a pack's tool. Its local is the map of arguments.
type packCall struct {
	Name    string `json:"name"`
	Counted bool   `json:"counted,omitempty"`
	// ForModel is set under rules.WholeCalls when a model makes the call.
	ForModel bool `json:"for_model,omitempty"`
}

func (c *packCall) resume(m *Machine, t *task) error {
	_, agent := m.here(t)
	callee := m.findTool(agent, c.Name, true)
	if callee == nil {
		if m.connectFirst(t, agent, []string{c.Name}) {
			return nil
		}
		return value.Errorf("tool", "there is no tool %s", c.Name)
	}
	if !c.Counted {
		var err error
		c.Counted, err = m.countToolCall(t)
		if !c.Counted {
			return err
		}
	}
	args, wanted := c.wantsFiles(m, callee, t.locals()[0])
	work, err := m.prepare(t, callee.pack, callee.Tool, callee.withoutOmitted(args, m.nullable(callee, args)))
	if err == nil {
		work.Call.ForModel = c.ForModel
		err = m.validateSent(callee, args, work.Call.Args)
	}
	if err != nil {
		m.recordRefusal(t, c.Name, m.show(t.locals()[0]), m.asThrown(err))
		return err
	}
	work.Files = wanted
	m.leaveFrame(t)
	t.enter(work, 0)
	return nil
}

func (m *Machine) recordRefusal(t *task, tool, args string, e *thrown) {
	step := m.record(t, effect.Record{Kind: "tool", Name: value.Clip(tool, 100), Args: value.Clip(args, maxRecordText), Outcome: e.kind(), Text: value.Clip(e.Error(), maxRecordText)})
	m.showUncut(effect.Record{Step: step, Args: args, Outcome: e.kind(), Text: e.Error()})
}

// workerCall passes a tool call through its gate to a worker.
type workerCall struct {
	Name     string          `json:"name"`
	Summary  string          `json:"summary"`
	Call     effect.ToolCall `json:"call"`
	External bool            `json:"external,omitempty"`
	Gate     string          `json:"gate,omitempty"` // the kind of approval still needed
	Shown    string          `json:"shown,omitempty"`
	Step     int             `json:"step,omitempty"` // under which it was tried before the run was moved
	Files    filesWanted     `json:"files,omitempty"`
	// Builtin is set when the result must be given as that builtin gives it.
	Builtin *ir.Builtin `json:"builtin,omitempty"`
	Check   bool        `json:"check,omitempty"`
	Full    bool        `json:"full,omitempty"` // an HTTP call gives the whole response
	Retries httpRetries `json:"retries,omitzero"`
}

// prepare applies policy to a call of a worker's tool.
func (m *Machine) prepare(t *task, pack string, spec ir.Tool, args value.Value) (*workerCall, error) {
	text, err := value.OrderedJSON(args)
	m.charge(len(text))
	if err != nil || len(text) > maxArguments {
		return nil, value.Errorf("runtime", "the arguments of %s are larger than %d MiB", spec.Name, maxArguments>>20)
	}
	if spec.HTTP {
		method := strings.ToUpper(args.Get("method").Str())
		spec.Writes = !isSafeMethod(method)
		spec.NeverAgain = spec.Writes && method != "PUT" && method != "DELETE"
	}
	c := &workerCall{Name: spec.Name, Summary: spec.Name + " " + value.Clip(string(text), maxSummary), External: spec.External, Call: effect.ToolCall{
		Pack: pack, Tool: cmp.Or(spec.Remote, spec.Name), Args: text, Resource: spec.Host, Egress: m.egress(t),
		Writes: spec.Writes, NeverAgain: spec.NeverAgain || (spec.Writes && t.Ambient.Unsafe),
	}}
	m.placeInWorkspace(t, &c.Call)
	if args.HasSecret() {
		if _, err := args.MarshalJSON(); err != nil {
			return nil, badArguments(spec.Name, err)
		}
		c.Call.Sealed = args
	}
	if spec.Shell {
		switch m.policy(t).AllowShell {
		case "always":
			m.decide(t, "shell", "allowed", "%s", args.Get("command"))
		case "ask":
			c.Gate, c.Shown = "shell", args.Get("command").String()
		default:
			m.decide(t, "shell", "refused", "%s", args.Get("command"))
			return nil, value.Errorf("policy", "the shell is not allowed: set allow_shell to ask or always in the agent's policy")
		}
	}
	return c, nil
}

func isSafeMethod(method string) bool {
	return method == "GET" || method == "HEAD" || method == "OPTIONS"
}

func (c *workerCall) resume(m *Machine, t *task) error {
	if c.Gate != "" {
		if ok, err := m.approved(t, c.Gate, c.Shown); !ok {
			return err
		}
		c.Call.Confirmed, c.Gate, c.Shown = c.Gate == "repeat", "", ""
	}
	result := t.takeResult()
	if c.Retries.Waiting {
		c.Retries.Waiting, result = false, nil
	}
	if result != nil && result.Unsent { // a person's leave to repeat it was given to the original run
		c.Call.Confirmed, result = false, nil
	}
	if result == nil {
		c.send(m, t)
		return nil
	}
	if c.External {
		m.noteOutside(t)
	}
	if result.Lost != "" && c.Call.NeverAgain {
		return value.Errorf(unknownOutcome, "%s may or may not have taken effect, and is never run twice: %s", c.Name, result.Lost)
	}
	kind := "tool"
	if c.Call.Pack == effect.BuiltinPack {
		kind = c.Call.Tool
	}
	v, err := m.valueOf(result, kind, c.Name)
	switch _, agent := m.here(t); {
	case err != nil:
	case c.backsOff(m, t, result, v):
		return nil
	case c.Builtin != nil:
		v, err = c.shape(v)
	case c.Call.Pack == effect.MCPPack && m.Version.Has(rules.WholeCalls):
		m.charge(len(result.Content))
		v = value.WithContent(v, result.Content)
	case c.Call.ForModel && m.TraitsOf(effect.Effect{Agent: agent, Tool: &c.Call}).HTTP:
		v, err = headersFirst(v)
	}
	if err != nil {
		return err
	}
	m.noteWrite(t, c)
	return m.finish(t, c.Files.shape(v, result.Files))
}

// noteOutside has the results of the calls that t works for fenced, since they may hold text from outside.
func (m *Machine) noteOutside(t *task) {
	for _, scope := range m.Ledger.Chain(t.Ambient.Scope) {
		scope.Outside = true
	}
}

func (c *workerCall) send(m *Machine, t *task) {
	if !m.takeTurn(t, &c.Call) {
		return
	}
	if c.Call.NeverAgain && m.AsksBeforeRepeats && !c.Call.Confirmed {
		c.Gate, c.Shown = "repeat", fmt.Sprintf("%s %s, which may have run before this run was reset or forked", c.Name, c.Call.Args)
		return
	}
	if c.Call.NeverAgain && len(m.UnknownOutcomes) > 0 {
		key := effectKey(&c.Call)
		if m.UnknownOutcomes[key] && t.Ambient.Delegations > 0 && !t.Ambient.Repeating && !c.Call.Confirmed {
			c.Gate, c.Shown = "repeat", fmt.Sprintf("%s %s again, though it may have taken effect", c.Name, c.Call.Args)
			return
		}
		delete(m.UnknownOutcomes, key)
	}
	call := c.Call
	p := m.ask(t, effect.Effect{Step: c.Step, Name: c.Name, Summary: c.Summary, Tool: &call})
	c.Step = 0
	c.noteAttempt(p.Effect.Step)
	if call.NeverAgain {
		p.Deed = m.deedOf(t, c, p.Effect.Step)
		m.decide(t, "never_again", "allowed", "one attempt at %s", c.Summary)
	}
}

// effectKey is the same for calls that do the same thing, whichever tool or spelling a model reached them by.
func effectKey(call *effect.ToolCall) string {
	args, _ := value.ParseExact(call.Args) // the machine wrote them
	given := slices.DeleteFunc(args.Entries(), func(e value.Entry) bool { return e.Value.IsNull() || e.Value.HasFields() && e.Value.Len() == 0 })
	for i, e := range given {
		if e.Key == "method" {
			given[i].Value = value.Str(strings.ToUpper(e.Value.String()))
		}
	}
	return digest(fmt.Sprintf("effect %q %q %q %s", call.Pack, call.Resource, call.Tool, value.Map(given...)))
}

// errorOf gives the error of an activity, of the given kind if it could not be run at all.
func errorOf(result *effect.Result, kind, name string) error {
	if result.Error != nil {
		return result.Error
	}
	if result.Lost != "" {
		return value.Errorf(kind, "%s could not be completed: %s", name, result.Lost)
	}
	return nil
}

func (m *Machine) valueOf(result *effect.Result, kind, name string) (value.Value, error) {
	if err := errorOf(result, kind, name); err != nil || len(result.Value) == 0 {
		return value.Null, err
	}
	m.charge(len(result.Value))
	m.fuel -= int64(len(result.Value) * parseFuel)
	v, err := m.readJSON(result.Value)
	if err != nil {
		return value.Null, value.Errorf(kind, "the result of %s cannot be used: %v", name, err)
	}
	return v, nil
}

// callByModel starts a call whose arguments a model wrote.
func (m *Machine) callByModel(t *task, callee *tool, args value.Value) error {
	text, err := value.OrderedJSON(args)
	if err != nil {
		return err
	}
	if callee.pack != "" {
		t.push(args)
		t.enter(&packCall{Name: callee.Name, Counted: true, ForModel: m.Version.Has(rules.WholeCalls)}, 1)
		return nil
	}
	if err := m.validate(callee, text); err != nil {
		return err
	}
	bound, err := typejson.Bind(m.program.Program, &m.program.Funcs[callee.fn], args)
	if err != nil {
		return badArguments(callee.Name, err)
	}
	t.push(bound...)
	t.enter(&procedureCall{Func: callee.fn, Counted: true, ByModel: true}, len(bound))
	return nil
}
