package triggers

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// settleTime is how long a file's size and time must stay the same for its write to count as finished.
const settleTime = time.Second

// write is one state of one file.
type write struct {
	name           string
	size, modified int64
}

// folder finds finished writes. It polls, which also works on shared and mounted file systems.
type folder struct {
	path  string
	since map[write]time.Time
}

// finished gives every write that has settled, oldest first.
func (f *folder) finished(now time.Time) ([]write, error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, err
	}
	var settled []write
	since := make(map[write]time.Time, len(entries))
	for _, entry := range entries {
		if ignored(entry.Name()) {
			continue
		}
		info, err := os.Stat(filepath.Join(f.path, entry.Name()))
		if err != nil || !info.Mode().IsRegular() { // it has gone, or is no file
			continue
		}
		w := write{entry.Name(), info.Size(), info.ModTime().UnixNano()}
		since[w] = cmp.Or(f.since[w], now)
		if now.Sub(since[w]) >= settleTime {
			settled = append(settled, w)
		}
	}
	f.since = since
	slices.SortStableFunc(settled, func(a, b write) int { return cmp.Compare(a.modified, b.modified) })
	return settled, nil
}

var temporaryEndings = []string{"~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".swp", ".swx"}

// ignored reports whether a name is hidden, or one that editors and downloads use for unfinished work.
func ignored(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || (strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#")) ||
		slices.ContainsFunc(temporaryEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// folderOf gives the folder that the agent watches, and how to write it so that the
// files pack and the shell both find it: from the program's folder if both start there.
func folderOf(agent *ir.Agent, workdir string) (path, told string) {
	written := filepath.Clean(filepath.FromSlash(agent.Handler(ir.OnFile).Folder))
	if filepath.IsAbs(written) {
		return written, written
	}
	path = filepath.Join(workdir, filepath.FromSlash(agent.Dir), written)
	for _, use := range agent.Packs {
		if use.Pack.Name != "files" {
			continue
		}
		var settings struct{ Root string }
		encoded, err := value.JSON(use.Settings)
		if err != nil || json.Unmarshal(encoded, &settings) != nil || filepath.Clean(settings.Root) != "." {
			return path, path
		}
	}
	return path, written
}
