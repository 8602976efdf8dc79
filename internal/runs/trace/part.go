package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

// itemBytes is about what a step, a record or a result takes in memory, beside its texts.
const itemBytes = 400

// ErrReplay is in the error for a history that this build cannot replay.
var ErrReplay = errors.New("its history does not replay")

// part is what the replay of one execution tells. It depends on no other, so a run's can be read in any order and kept.
type part struct {
	marks      []mark
	unfinished mark  // has the records of the calls that were under way at its end
	end        int64 // the time of its last event
	progress   *contract.Progress
	input      string
	bytes      int

	firstTree, lastTree string
}

// mark is what happened at one moment, in Unix milliseconds.
type mark struct {
	at      int64
	records []effect.Record
	issued  []Node
	ending  *ending
	left    []int // the steps that a move has left behind
}

// ending is as much of an effect's result as a step shows.
type ending struct {
	step          int
	outcome, text string
	silent        bool // the result is empty, as that of a wait whose time is up
	spent         policy.Money
	tokens        *policy.Tokens
}

func replay(execution *history.Execution) (*part, error) {
	p := &part{end: execution.Last().GetEventTime().AsTime().UnixMilli(), bytes: itemBytes}
	var open func(now int64) []effect.Record
	var left []int
	err := execution.Replay(contract.Hooks{
		Stands: func(s contract.Standing) {
			if s.Start != nil {
				p.input = strings.Clone(value.Clip(contract.ResultText(s.Start.Input), maxInput))
				p.bytes += len(p.input)
			}
			if s.Plan != nil {
				left = append(left, s.Plan.Left...)
			}
		},
		Issued: func(issue contract.Issue) {
			if open = issue.Open; left != nil { // A plan comes with no time of its own.
				p.marks, left = append(p.marks, mark{at: issue.Now, left: left}), nil
			}
			p.issued(issue)
		},
		Resolved: p.resolved,
		Paused: func(_ string, progress contract.Progress) {
			p.progress = &progress
			p.noteTree(progress.Tree)
		},
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrReplay, err)
	}
	if left != nil {
		p.marks = append(p.marks, mark{at: p.end, left: left})
	}
	if open != nil {
		p.unfinished = mark{at: p.end, records: open(p.end)}
	}
	return p, nil
}

func (p *part) noteTree(tree string) { p.firstTree, p.lastTree = cmp.Or(p.firstTree, tree), tree }

// keep cuts a text, and copies it so that the part does not hold on to the rest.
func (p *part) keep(text string) string {
	text = strings.Clone(value.Clip(text, maxText))
	p.bytes += len(text)
	return text
}

func (p *part) issued(issue contract.Issue) {
	p.noteTree(issue.Tree)
	m := mark{at: issue.Now, records: slices.Clone(issue.Records)}
	for i, r := range m.records {
		m.records[i].Text = p.keep(r.Text)
		p.bytes += itemBytes + len(r.Args)
	}
	for _, e := range issue.Effects {
		if e.IsDeadline() {
			continue // Its call's own step tells whether it ran out.
		}
		n := stepOf(e, issue.Pinned)
		n.Args = p.keep(n.Args)
		p.bytes += itemBytes + len(n.Name)
		m.issued = append(m.issued, n)
	}
	p.marks = append(p.marks, m)
}

func stepOf(e effect.Effect, pinned *effect.Pinned) Node {
	n := Node{Step: e.Step, Parent: e.Parent, Name: e.Name, At: e.At, Outcome: "open", IsEffect: true}
	summary := strings.TrimSuffix(e.Summary, " · "+e.At)
	switch e.Kind() {
	case effect.KindModel:
		n.Kind = "model"
		switch e.Name {
		case "gen":
			n.Kind, n.Name, n.Args = "gen", summary, e.Model.Messages[len(e.Model.Messages)-1].Text
		case "delegate":
			n.Name = "model"
		}
		if n.Model = e.Model.Block; n.Model != "" && n.Kind != "gen" { // A gen's summary has it already.
			n.Name += " (" + n.Model + ")"
		}
		if price := pinned.Models[e.Agent][e.Model.Model].Price; price != nil {
			n.price = *price
		}
	case effect.KindTool:
		n.Kind, n.Args = "tool", string(e.Tool.Args)
	case effect.KindApproval:
		n.Kind, n.Name, n.Args = "approval", e.Approval.ID, e.Approval.Summary
		if e.Approval.Kind == effect.AskKind {
			n.Kind = effect.AskKind
		}
	case effect.KindReceive:
		n.Kind, n.Name = "event", e.Receive.Name
	case effect.KindTimer:
		n.Kind, n.Name = "sleep", summary
	case effect.KindSecret:
		n.Kind = "secret"
	case effect.KindCompact:
		n.Kind = "compact"
	case effect.KindBegin, effect.KindContext, effect.KindCommit, effect.KindAffinity, effect.KindUnknown:
		n.Kind = "memory"
	}
	return n
}

func (p *part) resolved(now int64, given contract.Given) {
	p.firstTree = cmp.Or(p.firstTree, given.Result.Tree)
	e := describe(given.Result)
	e.step, e.spent, e.text = given.Step, given.Result.Spent, p.keep(e.text)
	if reply := given.Result.Reply; reply != nil {
		e.tokens = new(reply.Tokens)
	}
	p.bytes += itemBytes
	p.marks = append(p.marks, mark{at: now, ending: &e})
}

func describe(r effect.Result) ending {
	switch {
	case r.Error != nil:
		return ending{outcome: r.Error.Kind, text: r.Error.Message}
	case r.Fault != nil:
		return ending{outcome: "provider", text: r.Fault.Message}
	case r.Lost != "":
		return ending{outcome: "lost", text: r.Lost}
	case r.Unsent:
		return ending{outcome: "canceled"}
	case r.Reply != nil:
		text := r.Reply.Text
		for _, call := range r.Reply.Calls {
			text += " → " + call.Name
		}
		return ending{outcome: cmp.Or(string(r.Reply.Finish), "ok"), text: strings.TrimSpace(text)}
	case r.Answer != nil && r.Answer.Approve:
		return ending{outcome: "ok", text: r.Answer.By}
	case r.Answer != nil:
		return ending{outcome: "denied", text: r.Answer.By}
	}
	return ending{outcome: "ok", text: string(r.Value[:min(len(r.Value), 2*maxText)]), silent: r.Value == nil}
}
