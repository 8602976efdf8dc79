package nemesis

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestSeedDecidesThePlan(t *testing.T) {
	if !reflect.DeepEqual(Draw(1, time.Minute), Draw(1, time.Minute)) || !reflect.DeepEqual(NewFates(1, 0).Next(), NewFates(1, 0).Next()) {
		t.Error("one seed gave two plans")
	}
	if reflect.DeepEqual(Draw(1, time.Minute), Draw(2, time.Minute)) || reflect.DeepEqual(NewFates(1, 0).Next(), NewFates(2, 0).Next()) {
		t.Error("two seeds gave one plan")
	}
}

func TestMinuteOfStormHasEveryKindOfFault(t *testing.T) {
	for seed := range uint64(100) {
		faults := Draw(seed, time.Minute).Faults
		for _, kind := range []FaultKind{Kill, Pause, StallTemporal, CutTemporal, StallStore, CutStore} {
			if !slices.ContainsFunc(faults, func(f Fault) bool { return f.Kind == kind }) {
				t.Errorf("seed %d has no %s", seed, kind)
			}
		}
		if slices.ContainsFunc(faults, func(f Fault) bool { return f.Kind == Pause && f.Lasts <= HeartbeatTimeout }) {
			t.Errorf("seed %d has a pause that no server would notice", seed)
		}
	}
}
