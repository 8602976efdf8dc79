// Package fork finds the point in a run's history from which another run can go on.
package fork

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

// ErrBadStep marks a step that cannot be forked at as asked.
var ErrBadStep = errors.New("cannot fork there")

// Point is a run as it stood when it asked for a step.
type Point struct {
	contract.Fork
	Options contract.Options
	step    int
	next    effect.Effect // the step itself, or for a call that runs in the machine the first effect after its start
}

// At replays a run up to a step. Earlier steps that were in flight then keep the results that they went on to get.
// It replays the later steps too, to see whether the fork could repeat a never-again effect.
func At(chain history.Chain, step int) (*Point, error) {
	var (
		point    *Point
		failure  error
		first    int
		locking  bool             // a fork starts once the state is loaded, so that it has the original's
		waiting  = map[int]bool{} // earlier steps without a result
		canceled = map[int]bool{} // by what the original did later, which the fork may not
		repeats  repeats
	)
	hooks := contract.Hooks{
		Issued: func(issue contract.Issue) {
			for _, step := range issue.Cancels {
				canceled[step] = true
			}
			for _, e := range issue.Effects {
				if first == 0 {
					first = e.Step
				}
				repeats.noteIssued(e)
				locking = locking || e.Begin != nil
				if e.Step < step || locking {
					if !e.IsDeadline() { // a call keeps the time that it had left
						waiting[e.Step] = true
					}
				} else if point == nil {
					point = &Point{Fork: contract.Fork{Pinned: *issue.Pinned, Forked: true}, Options: issue.Options, step: step, next: e}
					point.Machine, failure = issue.Save()
				}
			}
		},
		Resolved: func(_ int64, given contract.Given) {
			if session := given.Result.Session; session != nil && session.LockedBy == "" {
				locking = false
			}
			kept := point == nil
			if point != nil && waiting[given.Step] && !canceled[given.Step] {
				point.Given = append(point.Given, given)
				kept = true
			}
			repeats.noteResolved(given, kept)
			delete(waiting, given.Step)
		},
	}
	oldest := true
	for execution, err := range chain {
		complete := point != nil && len(waiting) == 0
		if err == nil {
			repeats.noteExecution(execution)
			err = execution.Replay(hooks)
		}
		if err != nil && complete { // The fork can do without the rest of history, but cannot know what was done in it.
			return point, nil
		}
		if err = errors.Join(err, failure); err != nil {
			return nil, err
		}
		if oldest && execution.Resumed() && step < first {
			return nil, fmt.Errorf("%w: this run's history begins at step %d; if it is a fork, the steps before are its original's", ErrBadStep, first)
		}
		oldest = false
		if point != nil && len(waiting) == 0 && repeats.found {
			break
		}
	}
	if point == nil {
		return nil, fmt.Errorf("%w: the run made no call at or after step %d", ErrBadStep, step)
	}
	point.NothingToRepeat = !repeats.possible()
	return point, nil
}

// Session gives the session that the original ran in, which its options lack if it was a private one.
func (p *Point) Session() (string, error) {
	var saved struct{ Session string }
	err := json.Unmarshal(p.Machine, &saved)
	return saved.Session, err
}

// resultKeys has the number that each builtin's result must hold, and an example of the rest.
var resultKeys = map[string][2]string{"http": {"status", `200, "body": "text"`}, "shell": {"exit_code", `0, "stdout": "text"`}}

// Replace gives the step a result, in place of doing it again.
func (p *Point) Replace(result json.RawMessage) (warning string, err error) {
	v, err := value.ParseJSON(result)
	if err != nil {
		return "", fmt.Errorf(`%w: the result is %w; text needs quotes, as in '"yes"'`, ErrBadStep, err)
	}
	given := contract.Given{Step: p.step}
	switch {
	case p.next.Step == p.step && p.next.Model != nil:
		if given.Result.Reply, err = reply(p.next, v); err != nil {
			return "", err
		}
		if err := p.misfit(given.Result.Reply.Text); err != nil {
			warning = fmt.Sprintf("the result is not of the step's type, so the model may be asked again: %v", err)
		}
	case p.next.Step == p.step && p.next.Tool != nil:
		if key, shaped := resultKeys[p.next.Tool.Tool]; shaped && p.next.Tool.Pack == effect.BuiltinPack && v.Get(key[0]).Kind() != value.KindInt {
			return "", fmt.Errorf(`%w: the result of %s is an object such as {%q: %s}`, ErrBadStep, p.next.Name, key[0], key[1])
		}
		given.Result.Value = result
	default:
		return "", fmt.Errorf("%w: step %d is not a call of a model or of a pack's tool, so it has no result to replace", ErrBadStep, p.step)
	}
	p.Given = append(p.Given, given)
	return warning, nil
}

// misfit reads a reply as the step will. It only warns, since a bad reply is one of the things that a person may want to try.
func (p *Point) misfit(reply string) error {
	if p.next.Model.Schema == nil {
		return nil
	}
	program, err := ir.Decode(p.Pinned.IR)
	if err != nil {
		return err
	}
	// Types from different files can share a name.
	for _, wanted := range program.GenTypes {
		if program.TypeName(wanted) != p.next.Model.SchemaName {
			continue
		}
		if _, err = typejson.FromReply(program, wanted, reply); err == nil {
			break
		}
	}
	return err
}

// reply reads text, a typed value, or a turn as a mock's script writes it.
func reply(e effect.Effect, v value.Value) (*effect.ModelReply, error) {
	other := func(key string) bool { return key != "text" && key != "tool_calls" }
	if e.Model.Schema != nil || v.Len() == 0 || !v.HasFields() || slices.ContainsFunc(v.Keys(), other) {
		return &effect.ModelReply{Text: v.String()}, nil
	}
	text, calls := v.Get("text"), v.Get("tool_calls")
	switch {
	case !text.IsNull() && text.Kind() != value.KindStr, !calls.IsNull() && calls.Kind() != value.KindList:
		return nil, fmt.Errorf(`%w: "text" is a string, and "tool_calls" a list`, ErrBadStep)
	case calls.Len() > 0 && e.Name != "delegate":
		return nil, fmt.Errorf("%w: step %d offers the model no tools", ErrBadStep, e.Step)
	}
	said := &effect.ModelReply{Text: text.Str()}
	for i, call := range calls.Items() {
		if strings.TrimSpace(call.Get("name").Str()) == "" {
			return nil, fmt.Errorf(`%w: each of tool_calls needs a "name", and may have "args"`, ErrBadStep)
		}
		args := "{}"
		if given, ok := call.Lookup("args"); ok {
			args = given.String()
		}
		said.Calls = append(said.Calls, effect.Call{ID: fmt.Sprintf("fork_%d_%d", e.Step, i), Name: call.Get("name").Str(), Args: args})
	}
	return said, nil
}
