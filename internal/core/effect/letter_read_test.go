package effect_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

// FuzzReadLetter wants each letter that can be read to be the same after it has been sent on.
func FuzzReadLetter(f *testing.F) {
	for kind, data := range []string{`{"ID": "a1", "approve": true, "set": {"n": 1.50}, "x": [{"y": 1}]}`, `{"id": "a1", "value": null}`, `{"name": "n", "id": 7}`, `"text"`, `{`} {
		f.Add(uint8(kind), []byte(data))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		kind := effect.LetterKinds()[int(which)%len(effect.LetterKinds())]
		first := effect.ReadLetter(kind, data)
		if first.Fault != "" || (first.IsAnswer() && first.ID == "") || (first.Name+first.Text == "" && !first.IsAnswer()) {
			return
		}
		again, err := json.Marshal(first)
		if err != nil {
			t.Fatal(err)
		}
		second := effect.ReadLetter(kind, again)
		sentTwice, _ := json.Marshal(second)
		if second.Fault != "" || !reflect.DeepEqual(again, sentTwice) {
			t.Errorf("%s was read as %+v, and then as %+v", data, first, second)
		}
	})
}
