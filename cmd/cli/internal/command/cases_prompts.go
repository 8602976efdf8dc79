package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/casetest"
	"github.com/orchard/orchard/internal/service"
)

func promptsOf(casesFile string) string {
	return strings.TrimSuffix(casesFile, casesSuffix) + ".prompts.yaml"
}

// readPrompts reads the file only if a case needs it, since one of that name may be anything else.
func readPrompts(casesFile string, cases []casetest.Case) (*casetest.Saved, error) {
	if !slices.ContainsFunc(cases, func(c casetest.Case) bool { return c.Expect.SavedPrompts != "" }) {
		return casetest.ParseSaved(nil)
	}
	file := promptsOf(casesFile)
	text, err := service.ReadAtMost(file, maxCases)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, usagef("%s: %w", file, service.PathCause(err))
	}
	saved, err := casetest.ParseSaved(text)
	if err != nil {
		return nil, usagef("%s: %w; mend it, or move it away and run 'orch test --accept-prompts'", file, err)
	}
	return saved, nil
}

func (a *app) writePrompts(casesFile string, saved *casetest.Saved) error {
	if !saved.Changed() {
		return nil
	}
	file := promptsOf(casesFile)
	text, err := saved.Encode()
	if err == nil {
		err = os.WriteFile(file, text, 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", file, service.PathCause(err))
	}
	a.say("saved the prompts in %s", file)
	return nil
}
