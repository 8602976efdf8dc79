// Package trace rebuilds the tree of a run's calls from its history.
package trace

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs/history"
)

const (
	maxText   = 500
	maxInput  = 16 << 10
	maxIndent = 20
)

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

	Depth    int          `json:"-"`
	OwnSpend policy.Money `json:"-"` // without that of the steps beneath it
	IsEffect bool         `json:"-"` // the machine asked the world for it, unlike a declared tool or a skill
	price    policy.Price
	told     bool // a record has told how this wait ended
}

// Indent is how far a step is set in, which stops growing in deep recursion.
func (n *Node) Indent() int { return min(n.Depth, maxIndent) }

// IsModelCall reports whether the step is one request to a model.
func (n *Node) IsModelCall() bool { return n.Kind == "gen" || n.Kind == "model" }

// IsRequest reports whether the step asks a person. Its Name is then the request's ID, and its Args what it asks.
func (n *Node) IsRequest() bool { return n.Kind == "approval" || n.Kind == effect.AskKind }

// Duration writes milliseconds as briefly as is useful.
func Duration(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return d.String()
}

// Trace is what a run's history tells.
type Trace struct {
	// Nodes has each step after its parent and its earlier siblings' trees.
	Nodes []*Node
	// Began is the time of the first step, once that has been read. MS is the time from the first that is known to the run's end, or to now.
	Began time.Time
	MS    int64
	// Input is the first 16 KiB of what the run was started with, if its start has been read.
	Input string
	// MaxSpend is the run's own cap, which the status of an ended run lacks.
	MaxSpend *policy.Money
	// FirstTree and LastTree are hashes of the run's workspace, if it has one.
	FirstTree, LastTree string

	// Partial is set while earlier executions are still being read, and Behind while there is newer history to read.
	Partial, Behind bool
	// Expired is set if the server has deleted the run's earliest executions.
	Expired bool
}

// Of gives a run's steps, each after its parent and its earlier siblings' trees.
// Those that have not ended are open, unless the run has.
func Of(chain history.Chain, ended bool) ([]*Node, error) {
	var parts []*part
	for execution, err := range chain {
		var p *part
		if err == nil {
			p, err = replay(execution)
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	return join(parts, ended, time.Now()).Nodes, nil
}

// join makes one trace of a run's executions, oldest first. It changes none of them.
func join(parts []*part, ended bool, now time.Time) *Trace {
	t, b := &Trace{}, builder{nodes: map[int]*Node{}}
	var end int64
	var unfinished mark
	for _, p := range parts {
		for _, m := range p.marks {
			b.apply(m)
		}
		if len(p.marks) > 0 {
			unfinished = p.unfinished
		}
		if p.progress != nil {
			t.MaxSpend = p.progress.MaxSpend
		}
		t.FirstTree, t.LastTree = cmp.Or(t.FirstTree, p.firstTree), cmp.Or(p.lastTree, t.LastTree)
		t.Input, end = cmp.Or(t.Input, p.input), p.end
	}
	b.record(unfinished.at, unfinished.records) // A declared tool has no record until it ends.
	if !ended {
		end = max(end, now.UnixMilli()) // History is silent while a run waits, but the wait goes on.
	}
	if b.origin > 0 {
		t.Began, t.MS = time.UnixMilli(b.origin), end-b.origin
	}
	b.closeAt(t.MS, ended)
	t.Nodes = b.ordered()
	return t
}

// builder applies marks to steps.
type builder struct {
	nodes  map[int]*Node
	origin int64 // of the first step
}

func (b *builder) apply(m mark) {
	b.origin = cmp.Or(b.origin, m.at)
	b.record(m.at, m.records)
	for _, issued := range m.issued {
		if b.nodes[issued.Step] == nil { // What a rollover carries comes again.
			issued.StartMS = m.at - b.origin
			b.nodes[issued.Step] = &issued
		}
	}
	if m.ending != nil {
		b.resolve(m.at, m.ending)
	}
	for _, step := range m.left {
		if n := b.nodes[step]; n != nil && n.Outcome == "open" {
			n.Outcome, n.MS = "canceled", m.at-b.origin-n.StartMS
		}
	}
}

// closeAt gives each step that is open the time that it has taken so far.
func (b *builder) closeAt(ms int64, ended bool) {
	for _, n := range b.nodes {
		if n.Outcome != "open" {
			continue
		}
		n.MS = max(ms-n.StartMS, 0)
		if ended {
			n.Outcome = "canceled"
		}
	}
}

// ordered also adds each step's spend and tokens to those of its parents.
func (b *builder) ordered() []*Node {
	children := map[int][]*Node{}
	for _, step := range slices.Sorted(maps.Keys(b.nodes)) {
		n := b.nodes[step]
		if b.nodes[n.Parent] == nil { // It began in history that has expired, or is yet to be read.
			n.Parent = 0
		}
		children[n.Parent] = append(children[n.Parent], n)
	}
	ordered := make([]*Node, 0, len(b.nodes))
	var visit func(parent *Node)
	visit = func(parent *Node) {
		for _, n := range children[parent.Step] {
			n.Depth, n.OwnSpend = parent.Depth+1, n.Spend
			ordered = append(ordered, n)
			visit(n)
			parent.Spend = parent.Spend.Plus(n.Spend)
			parent.InputTokens, parent.OutputTokens = parent.InputTokens+n.InputTokens, parent.OutputTokens+n.OutputTokens
		}
	}
	visit(&Node{Depth: -1})
	return ordered
}

func (b *builder) record(now int64, records []effect.Record) {
	for _, r := range records {
		if wait := b.nodes[r.Step]; wait != nil && isWait(r.Kind) {
			wait.end(r, now-b.origin)
			continue
		}
		// The driver's warning about a call shares its step, and is the call's text until it has a result.
		if call := b.nodes[r.Step]; call != nil && r.Kind == "warning" {
			call.Text = r.Text
			continue
		}
		n := &Node{
			Step: r.Step, Parent: r.Parent, Kind: r.Kind, Name: cmp.Or(r.Name, r.Kind), At: r.At, Args: r.Args,
			StartMS: max(now-b.origin-r.MS, 0), MS: r.MS, Outcome: cmp.Or(r.Outcome, "ok"), Text: r.Text,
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
	n.By, n.Outcome, n.Text = r.By, r.Outcome, r.Text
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

func (b *builder) resolve(now int64, e *ending) {
	n := b.nodes[e.step]
	if n == nil || n.told { // A receive is withdrawn once its event has come.
		return
	}
	n.MS = now - b.origin - n.StartMS
	n.Outcome, n.Text, n.Spend = e.outcome, e.text, e.spent
	if e.silent && n.Kind == "approval" {
		n.Outcome, n.Text = "denied", "nobody answered"
	}
	if e.tokens != nil {
		n.Spend, n.InputTokens, n.OutputTokens = n.price.Cost(*e.tokens), e.tokens.Prompt(), e.tokens.Output
	}
}
