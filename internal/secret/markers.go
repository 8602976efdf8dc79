package secret

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

func (r *Redactor) noteReplaced(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replaced[name] = true
}

// Replaced names the variables whose values the Redactor has so far taken out of any text.
func (r *Redactor) Replaced() []string {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.replaced))
}

// MarkedIn names the variables whose «NAME» is in the data, as it is or escaped. Those that have been revealed count too,
// since the text may have been read before that.
func (r *Redactor) MarkedIn(data []byte) (names []string) {
	if r == nil {
		return nil
	}
	// The data may be JSON, in whose strings each backslash is doubled.
	found := func(marker string) bool {
		doubled := strings.ReplaceAll(marker, `\`, `\\`)
		return bytes.Contains(data, []byte(marker)) || doubled != marker && bytes.Contains(data, []byte(doubled))
	}
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		written := append(spellings(value.Placeholder(name)), `\u00AB`+name+`\u00BB`, "&laquo;"+name+"&raquo;")
		if slices.ContainsFunc(written, found) {
			names = append(names, name)
		}
	}
	return names
}

// Occurrences counts how often a variable's value is in a text, in any spelling that is redacted.
func (r *Redactor) Occurrences(name, text string) (count int) {
	alone := newRedactor()
	alone.add(name, r.values[name])
	marker := value.Placeholder(name)
	return strings.Count(alone.Text(text), marker) - strings.Count(text, marker)
}

// WrittenBack is the refusal of a write that has a variable's marker where its value was.
func WrittenBack(name string) error {
	message := fmt.Sprintf("nothing was written, since the text has %s, which only stands for the redacted value of %s and would replace it. "+
		"Leave that part out; or the program may pass env.%[2]s itself, or call env.%[2]s.reveal() before it reads", value.Placeholder(name), name)
	return &effect.Failure{Kind: "secret", Message: message}
}
