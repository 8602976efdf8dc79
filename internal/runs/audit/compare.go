package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxShown  = 120
	maxReason = 600
)

// strictness tells whether the replay may have fields that history lacks, as a later release adds some.
type strictness bool

const (
	mayGrow strictness = false
	exact   strictness = true
)

// compare names the first place at which two JSON texts differ.
func compare(path string, recorded, replayed []byte, how strictness) error {
	if bytes.Equal(recorded, replayed) {
		return nil
	}
	a, okA := parse(recorded)
	b, okB := parse(replayed)
	if !okA || !okB {
		return differs(path, string(recorded), string(replayed))
	}
	return compareValues(path, a, b, how)
}

func parse(data []byte) (v any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	ok = json.Valid(data) && decoder.Decode(&v) == nil
	return v, ok
}

func compareValues(path string, recorded, replayed any, how strictness) error {
	switch a := recorded.(type) {
	case map[string]any:
		b, ok := replayed.(map[string]any)
		if !ok {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(a)) {
			if _, ok := b[key]; !ok {
				return fmt.Errorf("%s is not expected", value.Clip(path+"."+key, maxReason))
			}
			if err := compareValues(path+"."+key, a[key], b[key], how); err != nil {
				return err
			}
		}
		if how == mayGrow || len(a) == len(b) {
			return nil
		}
	case []any:
		b, ok := replayed.([]any)
		if !ok || len(a) != len(b) {
			break
		}
		for i := range a {
			if err := compareValues(fmt.Sprintf("%s[%d]", path, i), a[i], b[i], how); err != nil {
				return err
			}
		}
		return nil
	default:
		if recorded == replayed {
			return nil
		}
	}
	return differs(path, recorded, replayed)
}

func differs(path string, recorded, replayed any) error {
	hint := ""
	if path == "input.run.digest" || path == "memo.digest" {
		hint = ", so an earlier input, result or answer has changed"
	}
	return fmt.Errorf("%s is %s, but should be %s%s", value.Clip(path, maxReason), value.Clip(string(encode(recorded)), maxShown), value.Clip(string(encode(replayed)), maxShown), hint)
}
