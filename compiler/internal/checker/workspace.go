package checker

import (
	"path"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// workspace checks what the options' schema cannot, and gives each agent the file tools that a workspace is for.
func (c *checker) workspace(u *ast.Use, use ir.PackUse, targets []*Agent) {
	options := use.Settings
	if scope := options.Get("scope"); !scope.IsNull() && scope.Str() != "run" && scope.Str() != "session" {
		c.errorf(u.Name, "the scope of a workspace is run or session, not %s", value.Clip(scope.String(), 60))
	}
	for _, pattern := range options.Get("ignore").Items() {
		_, err := path.Match(pattern.Str(), "")
		if strings.Trim(pattern.Str(), "/") == "" || strings.HasPrefix(pattern.Str(), "!") || err != nil {
			c.errorf(u.Name, `ignore takes patterns such as "node_modules", "/build/" or "*.pyc", without "!", and %q is none`, value.Clip(pattern.String(), 60))
		}
	}
	for _, target := range targets {
		target.workspace = u
		if files := c.findPack("files"); files != nil {
			target.addPack(ir.PackUse{Pack: *files})
		}
	}
}

// checkImportedWorkspaces keeps an agent that counts on a workspace from running without one.
func checkImportedWorkspaces(modules []*Module) {
	main := modules[len(modules)-1]
	if len(main.Agents) == 0 || main.Agents[0].workspace != nil {
		return
	}
	for _, m := range modules {
		if len(m.Agents) > 0 && m.Agents[0].workspace != nil {
			hint := "add `use workspace` to the agent " + main.Agents[0].Config.Name + ", whose options then hold for the whole run"
			m.Source.Error(m.Agents[0].workspace.Name.Span, "an imported agent uses a workspace, but the agent that runs has none", hint)
		}
	}
}
