package machine_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/tool/registry"
)

const needsRule = "A run of that release would no longer replay. Put the change under a rule: see CONTRIBUTING.md."

// allTapes reads the tapes of every release.
func allTapes(t *testing.T) (tapes []*tape) {
	paths, err := filepath.Glob(filepath.Join(goldenDir, "*.jsonl.gz"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no release is frozen in %s: %v", goldenDir, err)
	}
	for _, path := range paths {
		for _, tp := range readTapes(t, path) {
			tp.Name = strings.TrimSuffix(filepath.Base(path), ".jsonl.gz") + "/" + tp.Name
			tapes = append(tapes, tp)
		}
	}
	return tapes
}

func eachTape(t *testing.T, test func(*testing.T, *tape)) {
	for _, tp := range allTapes(t) {
		t.Run(tp.Name, func(t *testing.T) { test(t, tp) })
	}
}

// TestGoldenRunsReplay holds a run to the effects, fuel and snapshots of the release that began it.
func TestGoldenRunsReplay(t *testing.T) {
	eachTape(t, func(t *testing.T, tp *tape) {
		p := tp.player(t)
		for i, pause := range tp.Pauses {
			found := firstDifference(fmt.Sprintf("pause %d", i), pause.Did, encoded(t, p.advance(pause.Now)))
			if found == "" && pause.Snapshot != nil {
				saved, err := p.Save()
				must(t, err)
				found = firstDifference(fmt.Sprintf("snapshot %d", i), pause.Snapshot, saved)
			}
			if found != "" {
				t.Fatalf("%s\n%s", found, needsRule)
			}
			p.give(t, pause)
		}
	})
}

// TestGoldenSnapshotsCarryOn goes on from the release's own snapshot at each pause.
func TestGoldenSnapshotsCarryOn(t *testing.T) {
	eachTape(t, func(t *testing.T, tp *tape) {
		p := tp.player(t)
		for i, pause := range tp.Pauses {
			var recorded stretch
			must(t, json.Unmarshal(pause.Did, &recorded))
			did := p.advance(pause.Now)
			// A restored list has no room to grow in, so its next append costs more than it did in the recording.
			did.Fuel = recorded.Fuel
			if found := firstDifference(fmt.Sprintf("pause %d", i), pause.Did, encoded(t, did)); found != "" {
				t.Fatalf("%s\n%s", found, needsRule)
			}
			if pause.Snapshot != nil {
				restored, err := machine.Restore(p.program, pause.Snapshot)
				must(t, err)
				p.use(restored)
			}
			p.give(t, pause)
		}
	})
}

// TestGoldenIRUpgrades compares old IR, once upgraded, with what its source compiles to today.
// So a new key of policy, or a new trait of a tool, cannot be left at zero in old programs.
func TestGoldenIRUpgrades(t *testing.T) {
	eachTape(t, func(t *testing.T, tp *tape) {
		upgraded, err := ir.Decode(tp.Pinned.IR)
		must(t, err)
		var files []string
		for _, name := range slices.Sorted(maps.Keys(tp.Files)) {
			files = append(files, name, tp.Files[name])
		}
		today := compileAs(t, tp.Main, files...)
		if found := firstDifference("agents", encoded(t, settingsOf(today)), encoded(t, settingsOf(upgraded))); found != "" {
			t.Errorf("compiled today, %s\nafter an upgrade. Add a step to ir/upgrade.go.", found)
		}
		if !bytes.Equal(tp.Pinned.IR, encoded(t, today)) && !ir.UpgradesTo(tp.Pinned.IR, today) {
			t.Error("its source compiles to other code today, so a worker that has the old file would deploy it again over a newer version")
		}
	})
}

// settingsOf gives a program's agents without the words that describe their packs, which each program keeps as they were,
// and without the tools that were added to them since.
func settingsOf(p *ir.Program) (agents []ir.Agent) {
	for _, agent := range p.Agents {
		agent.Policy.Where = nil // Old programs lack the lines of their caps, and then none is shown.
		agent.Packs = slices.Clone(agent.Packs)
		for i := range agent.Packs {
			pack := &agent.Packs[i].Pack
			pack.Options = nil
			pack.Tools = slices.DeleteFunc(slices.Clone(pack.Tools), func(tool ir.Tool) bool { return registry.IsNewer(pack.Name, tool.Name) })
			for j := range pack.Tools {
				pack.Tools[j].Description, pack.Tools[j].Params, pack.Tools[j].Schema = "", nil, nil
			}
		}
		agents = append(agents, agent)
	}
	return agents
}

// TestGoldenRunsCoverTheMachine wants every opcode in a tape's code, every routine in a tape's snapshot, and every method in a tape's source.
func TestGoldenRunsCoverTheMachine(t *testing.T) {
	var code, snapshots, sources bytes.Buffer
	for _, tp := range allTapes(t) {
		code.Write(tp.Pinned.IR)
		sources.WriteString(tp.Files[tp.Main])
		for _, pause := range tp.Pauses {
			snapshots.Write(pause.Snapshot)
		}
	}
	for op := range ir.OpCount {
		if name := op.String(); !regexp.MustCompile(`"` + name + ` -?\d+ -?\d+ \d+:`).Match(code.Bytes()) {
			t.Errorf("no golden program has the instruction %s", name)
		}
	}
	for _, methods := range ir.Methods {
		for name := range methods {
			if !bytes.Contains(sources.Bytes(), []byte("."+name+"(")) {
				t.Errorf("no golden program calls the method %s", name)
			}
		}
	}
	for _, name := range machine.RoutineNames() {
		if !bytes.Contains(snapshots.Bytes(), []byte(`{"name":"`+name+`","state":`)) {
			t.Errorf("no golden snapshot holds the routine %s", name)
		}
	}
}
