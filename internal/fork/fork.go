// Package fork finds the point in a run's history from which another run can go on.
package fork

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/contract"
	"github.com/orchard/orchard/internal/effect"
	"github.com/orchard/orchard/internal/history"
	"github.com/orchard/orchard/internal/value"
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
func At(chain history.Chain, step int) (*Point, error) {
	var (
		point   *Point
		failure error
		first   int
		waiting = map[int]bool{} // earlier steps without a result
	)
	hooks := contract.Hooks{
		Issued: func(issue contract.Issue) {
			for _, e := range issue.Effects {
				if first == 0 {
					first = e.Step
				}
				if e.Step < step {
					waiting[e.Step] = true
				} else if point == nil {
					point = &Point{Fork: contract.Fork{Pinned: *issue.Pinned, Forked: true}, Options: issue.Options, step: step, next: e}
					point.Machine, failure = issue.Save()
				}
			}
		},
		Resolved: func(_ int64, given contract.Given) {
			if point != nil && waiting[given.Step] {
				point.Given = append(point.Given, given)
			}
			delete(waiting, given.Step)
		},
	}
	oldest := true
	for execution, err := range chain {
		if err == nil {
			err = execution.Replay(hooks)
		}
		if err = errors.Join(err, failure); err != nil {
			return nil, err
		}
		if oldest && execution.Resumed() && step < first {
			return nil, fmt.Errorf("%w: this run's history begins at step %d", ErrBadStep, first)
		}
		if oldest = false; point != nil && len(waiting) == 0 {
			break
		}
	}
	if point == nil {
		return nil, fmt.Errorf("%w: the run made no call at or after step %d", ErrBadStep, step)
	}
	return point, nil
}

// Replace gives the step a result, in place of doing it again.
func (p *Point) Replace(result json.RawMessage) error {
	v, err := value.ParseJSON(result)
	if err != nil {
		return fmt.Errorf(`%w: the result is %w; text needs quotes, as in '"yes"'`, ErrBadStep, err)
	}
	given := contract.Given{Step: p.step}
	switch {
	case p.next.Step == p.step && p.next.Model != nil:
		if given.Result.Reply, err = reply(p.next, v); err != nil {
			return err
		}
	case p.next.Step == p.step && p.next.Tool != nil:
		given.Result.Value = result
	default:
		return fmt.Errorf("%w: step %d is not a call of a model or of a pack's tool, so it has no result to replace", ErrBadStep, p.step)
	}
	p.Given = append(p.Given, given)
	return nil
}

// reply reads text, a typed value, or a turn as a mock's script writes it.
func reply(e effect.Effect, v value.Value) (*effect.ModelReply, error) {
	other := func(key string) bool { return key != "text" && key != "tool_calls" }
	if e.Model.Schema != nil || v.Len() == 0 || !v.HasFields() || slices.ContainsFunc(v.Keys(), other) {
		return &effect.ModelReply{Text: v.String()}, nil
	}
	said := &effect.ModelReply{Text: v.Get("text").Str()}
	for i, call := range v.Get("tool_calls").Items() {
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
