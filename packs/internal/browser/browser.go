// Package browser is the pack that drives Chromium.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

const (
	host     = "browser"
	wasReset = "the browser was reset: its page and cookies are gone"
)

// Options are those of `use browser`.
type Options struct {
	Headless *bool `json:"headless" jsonschema:"Whether the browser runs without a window." default:"true"`
}

// tools has what the six tools share.
type tools struct {
	deadline time.Duration // of one call, once it has its turn
	guard    func(context.Context) egress.Guard
}

var standard = tools{30 * time.Second, egress.For}

// Pack gives the browser pack.
func Pack() skill.Pack { return standard.pack() }

func (t tools) pack() skill.Pack {
	return skill.Pack{Name: "browser", Options: skill.SchemaOf[Options](), Skills: registry.Mark(host, ir.Traits{Resident: true},
		skill.Func("browser_open", "Open a web page in the browser, and wait for it to load.", t.open, skill.External),
		skill.Func("browser_read", "Give the title, URL and visible text of the open page.", t.read, skill.External),
		skill.Func("browser_click", "Click an element of the open page, and wait for any page that this loads.", t.click, skill.Unsafe),
		skill.Func("browser_type", "Type into a field of the open page, in place of what it holds, or choose the option of a dropdown that has this text. A line break presses Enter.", t.typeText, skill.Unsafe),
		skill.Func("browser_eval", "Run JavaScript in the open page. Gives the value of its last expression, awaited if that is a promise.", t.eval, skill.Unsafe, skill.External),
		skill.Func("browser_screenshot", "Save a picture of the open page as a PNG file.", t.screenshot, skill.Writes),
	)}
}

// use runs an action on the run's browser, in its turn and within the deadline.
func (t tools) use(ctx context.Context, what string, action func(context.Context, *session) error) error {
	options, err := skill.Options[Options](ctx)
	if err != nil {
		return err
	}
	residents, guard := toolenv.From(ctx).Residents, t.guard(ctx)
	s, err := resident.Get(ctx, residents, host, func() (*session, error) { return launch(ctx, guard, *options.Headless) })
	if err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if s.life.Err() != nil {
		residents.Drop(host, s)
		return reset("tool", wasReset+", since "+s.loss()+". This call was not made; later ones will be.")
	}
	s.proxy.obey(guard)

	limited, cancel := context.WithTimeout(s.life, t.deadline)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	if err = action(limited, s); err == nil || limited.Err() == nil && !s.disconnected() {
		return err
	}
	if s.life.Err() != nil || s.disconnected() {
		residents.Drop(host, s)
		return toolenv.Interrupted(reset("tool", s.loss()+" during "+what+", and "+wasReset))
	}
	s.calm()
	if ctx.Err() != nil {
		return context.Cause(ctx) // if there was a reset, the next call tells of it
	}
	late := fmt.Sprintf("%s did not finish in %g s", what, t.deadline.Seconds())
	if s.life.Err() != nil {
		residents.Drop(host, s)
		return toolenv.Interrupted(reset("timeout", late+". The page no longer answers, so "+wasReset))
	}
	return toolenv.Interrupted(&effect.Failure{Kind: "timeout", Message: late})
}

func reset(kind, message string) error {
	return &effect.Failure{Kind: kind, Message: message, Detail: json.RawMessage(`{"reset":"` + host + `"}`)}
}
