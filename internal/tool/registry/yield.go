package registry

import (
	"slices"

	"github.com/orchard/orchard/internal/core/ir"
)

// newer has the built-in tools that release 1 lacked, by pack. A pack written in Go may have had a skill of such a name first.
var newer = map[string][]string{
	"files": {"load_file"}, "web": {"fetch_file"},
	ir.WorkspacePack: {"read_lines", "search_files", "edit_file", "move_file", "delete_file"},
}

// IsNewer reports whether a built-in pack has gained this tool since release 1.
func IsNewer(pack, tool string) bool { return slices.Contains(newer[pack], tool) }

// yield withdraws a tool whose name a later pack wants, if it is one of the newer.
func (r *Registry) yield(e entry) bool {
	at := slices.IndexFunc(r.packs, func(p ir.Pack) bool { return p.Name == e.pack })
	if at < 0 || !IsNewer(e.pack, e.skill.Name()) {
		return false
	}
	r.packs[at].Tools = slices.DeleteFunc(r.packs[at].Tools, func(t ir.Tool) bool { return t.Name == e.skill.Name() })
	return true
}

// yieldPack withdraws the built-in workspace for a later pack of its name, which release 1 allowed.
func (r *Registry) yieldPack(name string) {
	at := slices.IndexFunc(r.packs, func(p ir.Pack) bool { return p.Name == name && p.IsWorkspace() })
	if at < 0 {
		return
	}
	for _, tool := range r.packs[at].Tools {
		delete(r.skills, tool.Name)
	}
	r.packs = slices.Delete(r.packs, at, at+1)
}
