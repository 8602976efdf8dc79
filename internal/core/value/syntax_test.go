package value

import (
	"encoding/json"
	"strings"
	"testing"
)

// The golden runs hold the words. This holds the verdict to the library's, which decides what is valid.
func FuzzWhyNotJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1, -2.5e+3, true, null, "\u00e9\n"]} `, `{"a":1,}`, `[1,]`, `"\`, "\xff", strings.Repeat("[", maxJSONDepth+1)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if why := whyNotJSON(data); (why == "") != json.Valid(data) {
			t.Errorf("%q gives %q, but json.Valid gives %v", data, why, json.Valid(data))
		}
	})
}
