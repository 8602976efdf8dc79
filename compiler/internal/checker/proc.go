package checker

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a host may have no zone database

	"github.com/robfig/cron/v3"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

var annotationNames = []string{"description", "expose", "timeout", "unsafe"}

func (c *checker) annotations(p *Proc) {
	f, exposed, approve := &p.Func, true, true
	setters := map[string]setter{"description": c.text(&f.Description), "expose": c.boolean(&exposed), "timeout": c.duration(&f.TimeoutMS, 1)}
	seen := map[string]bool{}
	for _, a := range p.Decl.Annotations {
		name := a.Name.Name
		switch {
		case !slices.Contains(annotationNames, name):
			c.hintf(a.Name, c.oneOf(name, annotationNames), "unknown annotation @%s", name)
		case !c.once(seen, a.Name, "annotation"):
		case name == "unsafe":
			f.Unsafe = true
			c.settings("@unsafe", a.Args, map[string]setter{"approve": c.boolean(&approve)})
		case name == "expose" && len(a.Args) == 0:
		case len(a.Args) != 1 || a.Args[0].Name != nil:
			c.errorf(a.Name, "@%s takes one argument, without a label", name)
		default:
			setters[name](&ast.Field{Name: &ast.Ident{Name: "@" + name}, Value: a.Args[0].Value})
		}
	}
	f.Hidden, f.Preapproved = !exposed, !approve
}

func (c *checker) handler(p *Proc) {
	d, h := p.Decl, &p.Handler
	h.On = ir.Trigger(d.Name.Name)
	switch h.On {
	case ir.OnStart:
		if len(d.Params) > 0 {
			c.errorf(d.Params[0].Name, "on start takes no parameters")
		}
	case ir.OnSchedule:
		c.schedule(d, h)
	default:
		if len(d.Params) != 1 {
			c.errorf(d.Name, "on %s takes exactly one parameter", h.On)
		}
	}
	if d.Watch != nil {
		c.text(&h.Folder)(&ast.Field{Name: &ast.Ident{Name: "the folder"}, Value: d.Watch})
	}
}

func (c *checker) schedule(d *ast.Proc, h *ir.Handler) {
	before := c.file.Errors()
	seen := c.settings("on schedule", d.Schedule, map[string]setter{
		"every": c.duration(&h.EveryMS, 1),
		"cron": c.checked(`a cron expression of five fields, such as "15 6 * * 1"`, func(v value.Value) bool {
			h.Cron = v.Str()
			return validCron(h.Cron)
		}),
		"tz": c.checked(`a time zone such as "Europe/Paris"`, func(v value.Value) bool {
			h.TimeZone = v.Str()
			_, err := time.LoadLocation(h.TimeZone)
			return err == nil && h.TimeZone != "" && h.TimeZone != "Local"
		}),
	})
	switch {
	case c.file.Errors() > before:
	case seen["every"] == seen["cron"]:
		c.errorf(d.Name, "on schedule takes either every: or cron:")
	case seen["every"] && seen["tz"]:
		c.errorf(d.Name, "tz goes with cron, not with every")
	case seen["tz"]:
		c.warnOfClockChange(d.Name, h.Cron, h.TimeZone)
	}
}

func validCron(spec string) bool {
	// A zone belongs in tz, and the library panics on one that nothing follows.
	if strings.Contains(spec, "=") {
		return false
	}
	// Sunday is also written 7, which the library does not know.
	if fields := strings.Fields(spec); len(fields) == 5 {
		fields[4] = strings.ReplaceAll(fields[4], "7", "6")
		spec = strings.Join(fields, " ")
	}
	_, err := cron.ParseStandard(spec)
	return err == nil
}
