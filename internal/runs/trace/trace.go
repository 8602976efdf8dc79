// Package trace rebuilds the tree of a run's calls from its history.
package trace

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

const maxText = 500

// Node is one step. Its spend and tokens include those of the steps beneath it.
type Node struct {
	Step         int          `json:"step"`
	Parent       int          `json:"parent"` // 0 at the top
	Kind         string       `json:"kind"`
	Name         string       `json:"name"`
	At           string       `json:"at"`
	StartMS      int64        `json:"start_ms"` // after the first step
	MS           int64        `json:"ms"`
	Spend        policy.Money `json:"spend"`
	InputTokens  int64        `json:"input_tokens"`
	OutputTokens int64        `json:"output_tokens"`
	Outcome      string       `json:"outcome"` // ok, open, canceled, or what went wrong
	Args         string       `json:"args,omitempty"`
	Text         string       `json:"text,omitempty"`
	Proposed     string       `json:"proposed,omitempty"` // the arguments that a person edited into Args
	By           string       `json:"by,omitempty"`       // who answered it, or sent it
	Model        string       `json:"model,omitempty"`    // the `model` block that was called, unless it is the default

	Depth int `json:"-"`
	price policy.Price
	told  bool // a record has told how this wait ended
}

type builder struct {
	nodes  map[int]*Node
	origin int64
	now    int64 // of the latest event
	open   func(now int64) []effect.Record
}

// Of gives a run's steps, each after its parent and its earlier siblings' trees.
// Those that have not ended are open, unless the run has.
func Of(chain history.Chain, ended bool) ([]*Node, error) {
	b := builder{nodes: map[int]*Node{}}
	for execution, err := range chain {
		if err == nil {
			err = execution.Replay(contract.Hooks{Issued: b.issued, Resolved: b.resolved, Stands: b.stands})
		}
		if err != nil {
			return nil, err
		}
		b.now = execution.Last().GetEventTime().AsTime().UnixMilli()
	}
	if b.open != nil { // a declared tool has no record until it ends
		b.record(b.now, b.open(b.now))
	}
	children := map[int][]*Node{}
	for _, step := range slices.Sorted(maps.Keys(b.nodes)) {
		n := b.nodes[step]
		if n.Outcome == "open" {
			n.MS = max(b.now-b.origin-n.StartMS, 0)
			if ended {
				n.Outcome = "canceled"
			}
		}
		if b.nodes[n.Parent] == nil { // it began in history that has expired
			n.Parent = 0
		}
		children[n.Parent] = append(children[n.Parent], n)
	}
	ordered := []*Node{}
	var visit func(parent *Node)
	visit = func(parent *Node) {
		for _, n := range children[parent.Step] {
			n.Depth, ordered = parent.Depth+1, append(ordered, n)
			visit(n)
			parent.Spend = parent.Spend.Plus(n.Spend)
			parent.InputTokens, parent.OutputTokens = parent.InputTokens+n.InputTokens, parent.OutputTokens+n.OutputTokens
		}
	}
	visit(&Node{Depth: -1})
	return ordered, nil
}

// stands notes what a move has left behind.
func (b *builder) stands(s contract.Standing) {
	if s.Plan == nil {
		return
	}
	for _, step := range s.Plan.Left {
		if n := b.nodes[step]; n != nil && n.Outcome == "open" {
			n.Outcome = "canceled"
		}
	}
}

func (b *builder) record(now int64, records []effect.Record) {
	for _, r := range records {
		if wait := b.nodes[r.Step]; wait != nil && isWait(r.Kind) {
			wait.end(r, now-b.origin)
			continue
		}
		n := &Node{
			Step: r.Step, Parent: r.Parent, Kind: r.Kind, Name: cmp.Or(r.Name, r.Kind), At: r.At, Args: r.Args,
			StartMS: max(now-b.origin-r.MS, 0), MS: r.MS, Outcome: cmp.Or(r.Outcome, "ok"), Text: value.Clip(r.Text, maxText),
			Proposed: r.Proposed, By: r.By,
		}
		if r.Outcome == "started" {
			n.Outcome = "open"
		}
		if isWait(r.Kind) { // It ended as it began, as a receive does whose event came first.
			n.end(r, now-b.origin)
		}
		b.nodes[r.Step] = n
	}
}

func isWait(kind string) bool { return kind == "approval" || kind == effect.AskKind || kind == "event" }

// end completes a request or a receive with the record that shares its step.
func (n *Node) end(r effect.Record, now int64) {
	if n.Outcome == "open" {
		n.MS = now - n.StartMS
	}
	n.told = true
	n.By, n.Outcome, n.Text = r.By, r.Outcome, value.Clip(r.Text, maxText)
	if r.Outcome == "approved" || r.Outcome == "answered" {
		n.Outcome = "ok"
	}
	if r.Proposed != "" {
		n.Proposed, n.Args = r.Proposed, r.Args
	}
	switch {
	case n.Kind != "approval":
	case r.Outcome == "timeout":
		n.Outcome, n.Text = "denied", "nobody answered"
	case n.Text == "" || r.By == "":
		n.Text += r.By
	default:
		n.Text = r.By + ": " + n.Text
	}
}

func (b *builder) issued(issue contract.Issue) {
	b.origin, b.open = cmp.Or(b.origin, issue.Now), issue.Open
	b.record(issue.Now, issue.Records)
	now := issue.Now - b.origin
	for _, e := range issue.Effects {
		if b.nodes[e.Step] != nil {
			continue
		}
		n := &Node{Step: e.Step, Parent: e.Parent, Name: e.Name, At: e.At, StartMS: now, Outcome: "open"}
		summary := strings.TrimSuffix(e.Summary, " · "+e.At)
		switch e.Kind() {
		case effect.KindModel:
			n.Kind = "model"
			switch e.Name {
			case "gen":
				n.Kind, n.Name = "gen", summary
				n.Args = value.Clip(e.Model.Messages[len(e.Model.Messages)-1].Text, maxText)
			case "delegate":
				n.Name = "model"
			}
			if n.Model = e.Model.Block; n.Model != "" && n.Kind != "gen" { // A gen's summary has it already.
				n.Name += " (" + n.Model + ")"
			}
			if price := issue.Pinned.Models[e.Agent][e.Model.Model].Price; price != nil {
				n.price = *price
			}
		case effect.KindTool:
			n.Kind, n.Args = "tool", value.Clip(string(e.Tool.Args), maxText)
		case effect.KindApproval:
			n.Kind, n.Name, n.Args = "approval", e.Approval.ID, value.Clip(e.Approval.Summary, maxText)
			if e.Approval.Kind == effect.AskKind {
				n.Kind = effect.AskKind
			}
		case effect.KindReceive:
			n.Kind, n.Name = "event", e.Receive.Name
		case effect.KindTimer:
			if e.IsDeadline() {
				continue // its call's own step tells whether it ran out
			}
			n.Kind, n.Name = "sleep", summary
		case effect.KindSecret:
			n.Kind = "secret"
		case effect.KindCompact:
			n.Kind = "compact"
		case effect.KindBegin, effect.KindContext, effect.KindCommit, effect.KindAffinity, effect.KindUnknown:
			n.Kind = "memory"
		}
		b.nodes[e.Step] = n
	}
}

func (b *builder) resolved(now int64, given contract.Given) {
	n := b.nodes[given.Step]
	if n == nil || n.told { // A receive is withdrawn once its event has come.
		return
	}
	n.MS = now - b.origin - n.StartMS
	outcome, text := describe(n, given.Result)
	n.Outcome, n.Text = outcome, value.Clip(text, maxText)
	n.Spend = given.Result.Spent
	if reply := given.Result.Reply; reply != nil {
		n.Spend, n.InputTokens, n.OutputTokens = n.price.Cost(reply.Tokens), reply.Tokens.Prompt(), reply.Tokens.Output
	}
}

func describe(n *Node, r effect.Result) (outcome, text string) {
	switch {
	case r.Error != nil:
		return r.Error.Kind, r.Error.Message
	case r.Fault != nil:
		return "provider", r.Fault.Message
	case r.Lost != "":
		return "lost", r.Lost
	case r.Unsent:
		return "canceled", ""
	case r.Reply != nil:
		text = r.Reply.Text
		for _, call := range r.Reply.Calls {
			text += " → " + call.Name
		}
		return cmp.Or(string(r.Reply.Finish), "ok"), strings.TrimSpace(text)
	case r.Answer != nil && r.Answer.Approve:
		return "ok", r.Answer.By
	case r.Answer != nil:
		return "denied", r.Answer.By
	case n.Kind == "approval":
		return "denied", "nobody answered"
	}
	return "ok", string(r.Value[:min(len(r.Value), 2*maxText)])
}
