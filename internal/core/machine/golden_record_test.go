package machine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/testkit/conformance"
)

// A larger snapshot is left out, to keep the file small.
const maxTapedSnapshot = 16 << 10

// TestRecordGolden freezes a release. It never writes over the file of one that was frozen before.
func TestRecordGolden(t *testing.T) {
	release := os.Getenv("ORCH_RECORD_RELEASE")
	if release == "" {
		t.Skip("set ORCH_RECORD_RELEASE to the number of a new release to freeze it")
	}
	file, err := os.OpenFile(filepath.Join(goldenDir, "release-"+release+".jsonl.gz"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	zipped, err := gzip.NewWriterLevel(file, gzip.BestCompression)
	must(t, err)
	encoder := json.NewEncoder(zipped)
	for _, c := range conformance.Cases(t, "run") {
		if tp := tapeOfCase(t, c); tp != nil {
			must(t, encoder.Encode(tp))
		}
	}
	for _, s := range scenes() {
		must(t, encoder.Encode(tapeOfScene(t, s)))
	}
	must(t, zipped.Close())
	must(t, file.Close())
}

// tapeOfCase gives nil for a case that is refused before it runs.
func tapeOfCase(t *testing.T, c conformance.Case) *tape {
	dir := c.Dir(t)
	program, _ := compiler.Compile(filepath.Join(dir, c.Args[1]), compiler.Options{Packs: catalog})
	if program == nil {
		return nil
	}
	pinned, world := realWorld(t, program, dir)
	how := startOf(t, program, c.Args[2:])
	if _, err := startPinned(t, program, pinned, how); err != nil {
		return nil
	}
	tp := &tape{Name: c.Name, Main: c.Args[1], Files: map[string]string{}, Pinned: pinned, Start: how, Skill: how.Skill, Input: how.Input}
	for _, file := range c.Files {
		tp.Files[file.Name] = string(file.Data)
	}
	return tp.record(t, world, scene{})
}

func tapeOfScene(t *testing.T, s scene) *tape {
	tp := &tape{Name: "scene/" + s.name, Main: "main.orch", Files: map[string]string{"main.orch": s.source}, Input: json.RawMessage(`"hello"`)}
	tp.Start.Triggered = s.triggered
	if s.library != "" {
		tp.Files["lib.orch"] = s.library
	}
	program := compile(t, s.source, "lib.orch", s.library)
	tp.Pinned.IR = encoded(t, program)
	tp.Pinned.Program = ir.Hash(tp.Pinned.IR)
	s.model.Price = &microDollar
	for _, agent := range program.Agents {
		tp.Pinned.Models = append(tp.Pinned.Models, slices.Repeat([]effect.ModelInfo{s.model}, len(agent.Models)))
	}
	answer := script(s.results...)
	return tp.record(t, func(e effect.Effect) effect.Result {
		if e.Context != nil {
			return effect.Result{Context: &s.recalled, Spent: s.recallCost}
		}
		if e.Begin != nil && len(s.sessions) > 0 {
			next := s.sessions[0]
			s.sessions = s.sessions[1:]
			return effect.Result{Session: &next}
		}
		return answer(e)
	}, s)
}

// record serves activities in order and then the earliest timer. The calls of a late tool wait for every timer.
func (tp *tape) record(t *testing.T, world func(effect.Effect) effect.Result, s scene) *tape {
	tp.Start.Version, tp.Start.ID, tp.Start.Session = machine.Version, "run-1", "default"
	tp.Pinned.Store = "store"
	order := func(e effect.Effect) int64 {
		if s.lateTool != "" && e.Name == s.lateTool {
			return 1 << 50
		}
		return due(e)
	}
	p := tp.player(t)
	for now := int64(0); ; {
		did := p.advance(now)
		pause := tapedPause{Did: encoded(t, did), Now: now}
		if did.Outcome != nil {
			tp.Pauses = append(tp.Pauses, pause)
			if len(s.mail) > 0 {
				t.Errorf("%s never waited for %s", tp.Name, s.mail[0].during)
			}
			t.Logf("%s: %d pauses, %.4000s", tp.Name, len(tp.Pauses), describe(did.Outcome))
			return tp
		}
		saved, err := p.Save()
		must(t, err)
		if len(saved) <= maxTapedSnapshot {
			pause.Snapshot = saved
		}
		next := slices.MinFunc(p.Waiting(), func(a, b effect.Effect) int { return int(order(a) - order(b)) })
		if len(s.mail) > 0 && bytes.Contains(encoded(t, next), []byte(s.mail[0].during)) {
			pause.Letters, s.mail = s.mail[0].addressedTo(next), s.mail[1:]
			p.give(t, pause)
			tp.Pauses = append(tp.Pauses, pause)
			continue
		}
		var result effect.Result
		if next.Timer != nil || next.Receive != nil {
			now = max(now, next.Until())
		} else {
			result = world(next)
			now++
		}
		pause.Step, pause.Result = next.Step, encoded(t, result)
		p.give(t, pause)
		tp.Pauses = append(tp.Pauses, pause)
	}
}
