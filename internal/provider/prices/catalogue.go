package prices

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

// catalogue is written by scripts/refresh-catalogue. Its header names its sources and its columns.
//
//go:embed catalogue.tsv
var catalogue string

const columnCount = 8 // after the provider and the name

type key struct{ provider, name string }

// rows has each model's columns unread, since a process asks for few of them.
var rows = sync.OnceValue(func() map[key]string {
	found := map[key]string{}
	for line := range strings.Lines(catalogue) {
		if parts := strings.SplitN(strings.TrimRight(line, "\r\n"), "\t", 3); line[0] != '#' {
			found[key{parts[0], parts[1]}] = parts[2]
		}
	}
	return found
})

// snapshotDate is how a provider ends the name of a model's dated snapshot.
var snapshotDate = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// listed gives what the catalogue has of a model, or else of the model of which it is a snapshot.
func listed(provider, name string) effect.ModelInfo {
	if provider == "gemini" {
		name = strings.TrimPrefix(name, "models/")
	}
	row, found := rows()[key{provider, name}]
	if !found {
		row = rows()[key{provider, snapshotDate.ReplaceAllString(name, "")}]
	}
	info, err := readRow(row)
	if err != nil {
		panic(fmt.Sprintf("the built-in catalogue is damaged at %s/%s: %v", provider, name, err))
	}
	return info
}

func readRow(row string) (effect.ModelInfo, error) {
	var problems []error
	count := func(text string) int64 {
		n, err := strconv.ParseInt("0"+text, 10, 64)
		problems = append(problems, err)
		return n
	}
	rates := func(text string) policy.Rates {
		var each [4]policy.Money
		for i, rate := range strings.FieldsFunc(text, func(r rune) bool { return r == '/' }) {
			dollars, err := value.ParseMoney(rate)
			if problems = append(problems, err); err == nil {
				each[i] = policy.MoneyOf(dollars)
			}
		}
		return perToken(policy.Rates{Input: each[0], Cached: each[1], CacheWrite: each[2], Output: each[3]})
	}
	var columns [columnCount]string
	copy(columns[:], strings.Split(row, "\t"))
	info := effect.ModelInfo{
		Window: count(columns[3]), MaxOutput: int(count(columns[4])), Reasons: effect.Ability(columns[5]) == effect.Can,
		Images: effect.Ability(columns[6]), PDFs: effect.Ability(columns[7]),
	}
	if columns[0] != "" {
		info.Price = &policy.Price{Rates: rates(columns[0]), Long: rates(columns[1]), LongAbove: count(columns[2])}
	}
	return info, errors.Join(problems...)
}
