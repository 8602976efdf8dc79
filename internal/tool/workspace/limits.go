package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The limits of a workspace. What is ignored does not count.
const (
	MaxEntries   = 200_000
	MaxBytes     = 2 << 30
	MaxFileBytes = 512 << 20
)

const largestShown = 5

type limits struct{ entries, bytes, fileBytes int64 }

var stated = limits{MaxEntries, MaxBytes, MaxFileBytes}

// check names the largest paths if a folder is past a limit.
func (l limits) check(all []*found) error {
	var total int64
	for _, f := range all {
		if f.Size > l.fileBytes {
			return &Error{fmt.Sprintf("a file may hold at most %s, and %.200q has %s", mebibytes(l.fileBytes), f.Path, mebibytes(f.Size))}
		}
		total += f.Size
	}
	switch {
	case int64(len(all)) > l.entries:
		most := largest(all, func(*found) int64 { return 1 }, func(n int64) string { return fmt.Sprint(n) })
		return &Error{fmt.Sprintf("a workspace may hold at most %d files and folders; the most are in %s", l.entries, most)}
	case total > l.bytes:
		most := largest(all, func(f *found) int64 { return f.Size }, mebibytes)
		return &Error{fmt.Sprintf("a workspace may hold at most %s, and this has %s; the largest are %s", mebibytes(l.bytes), mebibytes(total), most)}
	}
	return nil
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

// largest lists the heaviest paths. Where one folder has nearly all the weight, it lists what is in that.
func largest(all []*found, weigh func(*found) int64, show func(int64) string) string {
	var shown []string
	for prefix := ""; ; {
		weights, total := map[string]int64{}, int64(0)
		for _, f := range all {
			if rest, beneath := strings.CutPrefix(f.Path, prefix); beneath {
				name, _, _ := strings.Cut(rest, "/")
				weights[prefix+name] += weigh(f)
				total += weigh(f)
			}
		}
		names := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), strings.Compare(a, b)) })
		dominates := len(names) > 0 && weights[names[0]] > total*9/10
		if dominates {
			names = names[:1]
		}
		for _, name := range names[:min(len(names), largestShown-len(shown))] {
			shown = append(shown, fmt.Sprintf("%.200q (%s)", name, show(weights[name])))
		}
		if !dominates || len(shown) == largestShown {
			return strings.Join(shown, ", ")
		}
		prefix = names[0] + "/"
	}
}
