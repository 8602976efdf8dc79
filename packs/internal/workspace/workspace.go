// Package workspace is the pack of `use workspace`, which gives a run a private folder that outlives its worker.
package workspace

import (
	"github.com/orchard/orchard/packs/internal/files"
	"github.com/orchard/orchard/packs/skill"
)

// Options are those of `use workspace`.
type Options struct {
	From    string   `json:"from,omitempty" jsonschema:"The folder that it begins as a copy of, from the program's file. Without one it begins empty."`
	Scope   string   `json:"scope" jsonschema:"run, or session to keep it between a session's turns." default:"run"`
	Ignore  []string `json:"ignore,omitempty" jsonschema:"Patterns, as in .gitignore, of the paths that are not saved."`
	Network bool     `json:"network" jsonschema:"Whether commands may use the network." default:"false"`
}

// Pack gives the workspace pack.
func Pack() skill.Pack {
	return skill.Pack{Name: "workspace", Options: skill.SchemaOf[Options](), Skills: files.WorkspaceSkills()}
}
