package machine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
)

// goldenDir has one file for each release: what its machine did with each conformance program and scene.
const goldenDir = "../../../testdata/golden"

// goldenSlice is the fuel that the workflow gives the machine at a time.
const goldenSlice = 1_000_000

// tape is one run as a release recorded it. It needs no compiler and no world to be played again.
type tape struct {
	Name   string            `json:"name"`
	Files  map[string]string `json:"files"`
	Main   string            `json:"main"`
	Pinned effect.Pinned     `json:"pinned"`
	Start  machine.Start     `json:"start"`
	Skill  string            `json:"skill,omitempty"`
	Input  json.RawMessage   `json:"input"`
	Pauses []tapedPause      `json:"pauses"`
}

// tapedPause is what the machine did until it had to wait, and the result that it was then given.
type tapedPause struct {
	Did      json.RawMessage `json:"did"` // a stretch
	Snapshot json.RawMessage `json:"snapshot,omitempty"`
	Now      int64           `json:"now,omitempty"`
	Step     int             `json:"step,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Letters  []tapedLetter   `json:"letters,omitempty"` // given in place of a result
}

// tapedLetter has a letter's kind beside it, since its own JSON leaves that out.
type tapedLetter struct {
	Kind   effect.LetterKind `json:"kind"`
	Letter effect.Letter     `json:"letter"`
}

// stretch is all that a replay could notice of the work between two pauses.
type stretch struct {
	Fuel      int64             `json:"fuel"`
	Footprint int               `json:"footprint"`
	Effects   []effect.Effect   `json:"effects"`
	Cancels   []int             `json:"cancels"`
	Records   []effect.Record   `json:"records"`
	Receipts  []effect.Receipt  `json:"receipts"`
	Decisions []effect.Decision `json:"decisions"`
	Progress  contract.Progress `json:"progress"`
	Outcome   *machine.Outcome  `json:"outcome"`
}

// player runs a tape's program.
type player struct {
	*machine.Machine
	program   *machine.Program
	decisions []effect.Decision
}

func (tp *tape) player(t *testing.T) *player {
	code, err := ir.Decode(tp.Pinned.IR)
	must(t, err)
	program, err := machine.Load(code, tp.Pinned)
	must(t, err)
	how := tp.Start
	how.Skill, how.Input = tp.Skill, tp.Input
	m, err := machine.New(program, how)
	must(t, err)
	p := &player{program: program}
	p.use(m)
	return p
}

func (p *player) use(m *machine.Machine) {
	p.Machine = m
	m.Decided = func(d effect.Decision) { p.decisions = append(p.decisions, d) }
}

func (p *player) advance(now int64) (s stretch) {
	for more := true; more; {
		var burnt int64
		burnt, more = p.Run(now, goldenSlice)
		s.Fuel += burnt
	}
	out := p.Drain()
	s.Effects, s.Cancels, s.Records, s.Receipts = out.Effects, out.Cancels, out.Records, out.Receipts
	s.Footprint, s.Progress, s.Outcome = p.Footprint(), p.Progress(), p.Outcome()
	s.Decisions, p.decisions = p.decisions, nil
	return s
}

func (p *player) give(t *testing.T, pause tapedPause) {
	for _, taped := range pause.Letters {
		taped.Letter.Kind = taped.Kind
		p.Deliver(taped.Letter)
	}
	if pause.Step == 0 {
		return
	}
	var result effect.Result
	must(t, json.Unmarshal(pause.Result, &result))
	p.Resolve(pause.Step, result)
}

func readTapes(t *testing.T, path string) (tapes []*tape) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		tp := new(tape)
		must(t, decoder.Decode(tp))
		tapes = append(tapes, tp)
	}
	return tapes
}

func encoded[T any](t *testing.T, v T) json.RawMessage {
	data, err := json.Marshal(v)
	must(t, err)
	return data
}

// firstDifference names where a replay departs from a recording. As in an audit, the replay may have further fields.
func firstDifference(path string, recorded, replayed json.RawMessage) string {
	if bytes.Equal(recorded, replayed) {
		return ""
	}
	var thenFields, nowFields map[string]json.RawMessage
	if json.Unmarshal(recorded, &thenFields) == nil && json.Unmarshal(replayed, &nowFields) == nil && thenFields != nil && nowFields != nil {
		for _, key := range slices.Sorted(maps.Keys(thenFields)) {
			if found := firstDifference(path+"."+key, thenFields[key], nowFields[key]); found != "" {
				return found
			}
		}
		return ""
	}
	var thenItems, nowItems []json.RawMessage
	if json.Unmarshal(recorded, &thenItems) == nil && json.Unmarshal(replayed, &nowItems) == nil && len(thenItems) == len(nowItems) {
		for i := range thenItems {
			if found := firstDifference(fmt.Sprintf("%s[%d]", path, i), thenItems[i], nowItems[i]); found != "" {
				return found
			}
		}
		return ""
	}
	return fmt.Sprintf("%s was\n\t%.600s\nand is now\n\t%.600s", path, recorded, replayed)
}
