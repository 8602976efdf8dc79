package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	elementPatience = 5 * time.Second
	// maxKeyed is the longest text that is typed key by key, at three round trips each.
	maxKeyed = 200
)

//go:embed element.js
var elementScript string

// spot is what elementScript gives.
type spot struct {
	X, Y    float64
	Problem string
	Final   bool
	Filled  bool // the script has put the text in
	Chosen  bool // the script has set a select
}

// find waits a little for an element, which the page's script may still be making.
func (s *session) find(ctx context.Context, selector string, text *string) (spot, error) {
	quoted, _ := json.Marshal(selector) // a string always encodes
	quotedText, _ := json.Marshal(text)
	expression := fmt.Sprintf("(%s)(%s, %s)", elementScript, quoted, quotedText)
	for start := time.Now(); ; {
		found, err := look[spot](ctx, s, expression)
		if err != nil || found.Problem == "" {
			return found, err
		}
		if found.Final || time.Since(start) > elementPatience {
			return found, fmt.Errorf("cannot use the selector %q: %s", selector, found.Problem)
		}
		if err := pause(ctx); err != nil {
			return found, err
		}
	}
}

type clickArgs struct {
	Selector string `json:"selector" jsonschema:"A CSS selector. Its first visible match is used."`
}

type clicked struct {
	Selector string `json:"clicked"`
}

func (t tools) click(ctx context.Context, args clickArgs) (clicked, error) {
	return clicked(args), t.use(ctx, "the click", func(ctx context.Context, s *session) error {
		at, err := s.find(ctx, args.Selector, nil)
		if err != nil {
			return err
		}
		if at.Chosen {
			return s.settle(ctx)
		}
		return s.perform(ctx, chromedp.MouseEvent(chromedp.MouseMoved, at.X, at.Y), chromedp.MouseClickXY(at.X, at.Y))
	})
}

type typeArgs struct {
	Selector string `json:"selector" jsonschema:"A CSS selector. Its first visible match is used."`
	Text     string `json:"text" jsonschema:"The text to type."`
}

type typed struct {
	Selector string `json:"typed"`
}

func (t tools) typeText(ctx context.Context, args typeArgs) (typed, error) {
	return typed{args.Selector}, t.use(ctx, "typing", func(ctx context.Context, s *session) error {
		field, err := s.find(ctx, args.Selector, &args.Text)
		switch {
		case err != nil:
			return err
		case field.Filled && strings.HasSuffix(args.Text, "\n"):
			return s.perform(ctx, chromedp.KeyEvent(kb.Enter))
		case field.Filled, field.Chosen:
			return s.settle(ctx)
		}
		return s.perform(ctx, s.keystrokes(strings.ReplaceAll(args.Text, "\r\n", "\n"))...)
	})
}

// keystrokes inserts what is not plain ASCII as an input method would, since chromedp reads some letters as keys like ArrowDown.
func (s *session) keystrokes(text string) []chromedp.Action[chromedp.Void] {
	insert := func(text string) chromedp.Action[chromedp.Void] {
		return send(s.tab, input.InsertText, input.InsertTextParams{Text: text})
	}
	steps := []chromedp.Action[chromedp.Void]{chromedp.KeyEvent(kb.Backspace)} // what the field holds is selected
	if body, enter := strings.CutSuffix(text, "\n"); len(body) > maxKeyed {
		steps = append(steps, insert(body))
		text = ""
		if enter {
			text = "\n"
		}
	}
	for _, r := range text {
		if r == '\n' || r >= ' ' && r <= '~' {
			steps = append(steps, chromedp.KeyEvent(string(r)))
		} else {
			steps = append(steps, insert(string(r)))
		}
	}
	return steps
}

func (s *session) perform(ctx context.Context, steps ...chromedp.Action[chromedp.Void]) error {
	if _, err := chromedp.Steps(steps...)(ctx, s.tab); err != nil {
		return err
	}
	return s.settle(ctx)
}
