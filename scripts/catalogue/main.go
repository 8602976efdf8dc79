// Command catalogue prints the catalogue of models, from the wheels of genai-prices and litellm.
package main

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const header = `# Written by scripts/refresh-catalogue on %s. Do not edit.
# The facts come from two packages under the MIT licence, whose notices are in NOTICE:
# genai-prices %s (github.com/pydantic/genai-prices) and litellm %s (github.com/BerriAI/litellm).
# Rates are input/cached/cache-write/output, in US dollars for a million tokens at the standard tier.
# provider	name	rates	long rates	long above	window	max output	reasons	images	pdfs
`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "catalogue:", err)
		os.Exit(1)
	}
}

func run(wheels []string) error {
	if len(wheels) != 2 {
		return errors.New("give the wheels of genai-prices and litellm")
	}
	genai, genaiVersion, err := fromWheel(wheels[0], "genai_prices/data.py")
	if err != nil {
		return err
	}
	litellm, litellmVersion, err := fromWheel(wheels[1], "litellm/model_prices_and_context_window_backup.json")
	if err != nil {
		return err
	}
	today := time.Now().UTC().Format(time.DateOnly)
	all := catalogue{}
	if err := errors.Join(all.addLiteLLM(litellm), all.addGenAI(genai, today)); err != nil {
		return err
	}
	all.describeResold()
	fmt.Printf(header, today, genaiVersion, litellmVersion)
	byName := func(a, b key) int { return cmp.Or(cmp.Compare(a.provider, b.provider), cmp.Compare(a.name, b.name)) }
	for _, k := range slices.SortedFunc(maps.Keys(all), byName) {
		if row := all[k].row(); row != "" {
			fmt.Printf("%s\t%s\t%s\n", k.provider, k.name, row)
		}
	}
	return nil
}

// fromWheel gives a file of a wheel, and the wheel's version.
func fromWheel(path, name string) (content []byte, version string, err error) {
	wheel, err := zip.OpenReader(path)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	}
	defer func() { _ = wheel.Close() }()
	_, version, _ = strings.Cut(filepath.Base(path), "-")
	version, _, _ = strings.Cut(version, "-")
	content, err = fs.ReadFile(wheel, name)
	return content, version, err
}
