package move

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// Journal is what a run has asked for and been given, in order. It spans the run's rollovers and earlier moves.
type Journal struct {
	entries map[int]*entry
	records map[int]effect.Record // the last of each step
	batches []batch
	letters map[int]*letter // by number
	filling bool            // the machine has yet to see the last batch

	session  *effect.Session // as it was loaded
	memories []string
	loadedIn int // the batch that had it

	first, last *contract.Standing
	programs    []string // the hashes of all that it has run
	progress    contract.Progress
	openCalls   func(now int64) []effect.Record
}

// entry is one effect.
type entry struct {
	effect   effect.Effect
	key      key
	price    policy.Price
	issuedIn int
	result   *effect.Result
	batch    int  // of the result
	canceled bool // the run no longer wanted it when its result came
	doubtful bool // a move has given up an attempt that may have taken effect
}

// batch is the results that the machine was given together, before it ran again.
type batch struct {
	now      int64
	arrivals []arrival
	refused  bool // a cap then stopped something
}

// arrival is a step's result, or a letter.
type arrival struct{ step, letter int }

// NewJournal gives an empty journal, for its Hooks to fill.
func NewJournal() *Journal {
	return &Journal{entries: map[int]*entry{}, records: map[int]effect.Record{}, letters: map[int]*letter{}, batches: []batch{{}}, filling: true}
}

// Hooks note all that a replay shows.
func (j *Journal) Hooks() contract.Hooks {
	return contract.Hooks{
		Stands: j.stands, Issued: j.issued, Resolved: j.resolved, Computes: j.computes, Delivered: j.delivered,
		Paused: func(_ string, progress contract.Progress) { j.progress = progress },
		Decided: func(_ string, d effect.Decision) {
			if d.Kind == "cap" {
				j.newest().refused = true
			}
		},
	}
}

func (j *Journal) newest() *batch { return &j.batches[len(j.batches)-1] }

func (j *Journal) stands(s contract.Standing) {
	if j.first == nil {
		j.first = &s
	}
	j.last = &s
	if !slices.Contains(j.programs, s.Pinned.Program) {
		j.programs = append(j.programs, s.Pinned.Program)
	}
	if s.Plan == nil {
		return
	}
	for _, step := range s.Plan.Left {
		delete(j.entries, step)
		delete(j.records, step)
	}
	for _, step := range s.Plan.Redone {
		if e := j.entries[step]; e != nil {
			e.result, e.canceled, e.doubtful = nil, false, e.neverAgain()
		}
	}
}

func (j *Journal) issued(issue contract.Issue) {
	j.openCalls = issue.Open
	for _, asked := range issue.Effects {
		if known := j.entries[asked.Step]; known != nil { // A rollover or a move carried it, perhaps with a later moment.
			known.effect, known.canceled = asked, false
			continue
		}
		if asked.IsOwnWait() || asked.Commit != nil && asked.Commit.Abandon {
			continue
		}
		e := &entry{effect: asked, key: keyOf(asked, issue.Now), issuedIn: len(j.batches) - 1}
		if asked.Model != nil {
			if price := issue.Pinned.Models[asked.Agent][asked.Model.Model].Price; price != nil {
				e.price = *price
			}
		}
		j.entries[asked.Step] = e
	}
	j.noteReceipts(issue.Receipts)
	for _, r := range issue.Records {
		j.records[r.Step] = r
	}
	for _, step := range issue.Cancels {
		if e := j.entries[step]; e != nil {
			e.canceled = true
		}
	}
}

// fill makes sure that the newest batch is one that the machine has not seen.
func (j *Journal) fill(now int64) {
	if !j.filling {
		j.batches = append(j.batches, batch{})
		j.filling = true
	}
	j.newest().now = now
}

func (j *Journal) resolved(now int64, given contract.Given) {
	j.fill(now)
	e, result := j.entries[given.Step], given.Result
	switch {
	case e == nil:
	case e.effect.Begin != nil:
		if result.Session != nil && result.Session.LockedBy == "" {
			j.session, j.memories, j.loadedIn = result.Session, e.effect.Begin.Memories, len(j.batches)-1
		}
		delete(j.entries, given.Step)
	case result.Unsent && result.Fault == nil && !result.Capped:
		// Nothing was done. A wait stays, since its moment and its ID must carry over.
		if !e.effect.IsWait() && !e.doubtful {
			delete(j.entries, given.Step)
		}
	default:
		e.result, e.batch, e.doubtful = &result, len(j.batches)-1, false
		j.newest().arrivals = append(j.newest().arrivals, arrival{step: given.Step})
	}
}

func (j *Journal) computes(now int64) {
	if j.filling {
		j.newest().now, j.filling = now, false
	}
}

func (e *entry) neverAgain() bool { return e.effect.Tool != nil && e.effect.Tool.NeverAgain }

func (e *entry) cost() policy.Money {
	if e.result == nil {
		return 0
	}
	if e.result.Reply == nil {
		return e.result.Spent
	}
	return e.price.Cost(e.result.Reply.Tokens)
}

// failed reports whether the result is a failure whatever the program makes of it.
func (e *entry) failed() bool {
	r := e.result
	refused := e.effect.Approval != nil && (r.Answer == nil || !r.Answer.Approve)
	timedOut := e.effect.IsDeadline() || e.effect.Receive != nil // An event comes as a letter, and not as a result.
	return refused || timedOut || r.Error != nil || r.Fault != nil || r.Lost != "" || r.Capped
}

func summaryOf(e effect.Effect) string { return strings.TrimSuffix(e.Summary, " · "+e.At) }

// key is the same for effects, or records, of the same content.
type key [sha256.Size]byte

func hashOf[T any](content T) key {
	encoded, _ := json.Marshal(content) // it has been in history, or is about to be
	return sha256.Sum256(encoded)
}

// keyOf leaves out where an effect stands, and all that only shapes its result: persona, tools, model and limits.
func keyOf(e effect.Effect, now int64) key {
	var bare effect.Effect
	switch e.Kind() {
	case effect.KindModel:
		bare.Model = &effect.ModelCall{Transcript: e.Model.Transcript, Messages: e.Model.Messages, Schema: e.Model.Schema, Keep: e.Model.Keep}
	case effect.KindCompact:
		bare.Compact = &effect.Compact{Transcript: e.Compact.Transcript, Messages: e.Compact.Messages, Summary: e.Compact.Summary}
	case effect.KindTool:
		bare.Tool = &effect.ToolCall{Pack: e.Tool.Pack, Tool: e.Tool.Tool, Resource: e.Tool.Resource, Args: e.Tool.Args}
		if use := e.Tool.Workspace; use != nil { // The same call on other files is another call.
			bare.Tool.Workspace = &effect.WorkspaceUse{Tree: use.Tree}
		}
	case effect.KindContext:
		bare.Context = &effect.Context{Goal: e.Context.Goal}
	case effect.KindCommit:
		bare.Commit = &effect.Commit{State: e.Commit.State, Exchanges: e.Commit.Exchanges, Release: e.Commit.Release}
	case effect.KindSecret:
		bare.Secret = e.Secret
	case effect.KindTimer:
		bare.Summary, bare.Timer = summaryOf(e), &effect.Timer{Until: e.Timer.Until - now}
	case effect.KindApproval:
		bare.Approval = &effect.Approval{Kind: e.Approval.Kind, Summary: e.Approval.Summary}
	case effect.KindReceive:
		bare.Receive = &effect.Receive{Name: e.Receive.Name, Until: e.Receive.Until - now}
	case effect.KindBegin, effect.KindAffinity, effect.KindUnknown:
		bare.Name = e.Name
	}
	return hashOf(bare)
}

func keyOfRecord(r effect.Record) key {
	bare := effect.Record{Kind: r.Kind, Name: r.Name, Args: r.Args}
	if r.Name == "" { // It is a message, and no call.
		bare.Text = r.Text
	}
	return hashOf(bare)
}
