package machine

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/calendar"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// The tools that the language itself calls.
var (
	rememberTool = ir.Tool{Name: "remember", Writes: true}
	forgetTool   = ir.Tool{Name: "forget", Writes: true}
	recallTool   = ir.Tool{Name: "recall", External: true}
	shellTool    = ir.Tool{Name: "shell", Writes: true, External: true, Host: "shell", Traits: ir.Traits{Shell: true}}
)

func (m *Machine) builtin(t *task, which ir.Builtin, args []value.Value) error {
	switch which {
	case ir.BuiltinRunID:
		t.push(value.Str(m.ID))
	case ir.BuiltinRunSession:
		t.push(value.Str(m.Session))
	case ir.BuiltinRunSpend:
		return m.spend(t)
	case ir.BuiltinMin, ir.BuiltinMax:
		return m.pick(t, which, args)
	case ir.BuiltinSleep:
		if err := expect("sleep", args[0], value.KindDuration); err != nil {
			return err
		}
		t.enter(&pause{}, 0)
		m.sleep(t, "sleep "+args[0].String(), args[0].Int())
	case ir.BuiltinApprove:
		m.charge(args[0].Size())
		t.enter(&consent{Summary: m.show(args[0])}, 0)
	default:
		c, err := m.prepareBuiltin(t, which, args)
		if err != nil {
			return err
		}
		c.Builtin = &which
		t.enter(c, 0)
	}
	return nil
}

func (m *Machine) prepareBuiltin(t *task, which ir.Builtin, args []value.Value) (*workerCall, error) {
	// Memory never holds a secret's text, so there it is «NAME».
	text := func(key string, v value.Value) value.Entry { return entry(key, value.Str(m.show(v))) }
	switch which {
	case ir.BuiltinRemember:
		if args[0].IsNull() {
			args[0] = value.Str("fact_" + digest(args[1].String()))
		}
		return m.prepare(t, effect.MemoryPack, rememberTool, value.Map(text("key", args[0]), text("value", args[1])))
	case ir.BuiltinForget:
		return m.prepare(t, effect.MemoryPack, forgetTool, value.Map(text("key", args[0])))
	case ir.BuiltinRecall, ir.BuiltinRecallOne:
		if args[0].IsNull() {
			args[0] = value.Str("")
		}
		return m.prepare(t, effect.MemoryPack, recallTool, value.Map(text("query", args[0])))
	case ir.BuiltinNow:
		return m.prepare(t, effect.BuiltinPack, ir.Tool{Name: effect.NowTool}, value.Map())
	case ir.BuiltinUUID:
		return m.prepare(t, effect.BuiltinPack, ir.Tool{Name: effect.UUIDTool}, value.Map())
	case ir.BuiltinShell:
		if !args[0].IsText() {
			return nil, expect("shell", args[0], value.KindStr)
		}
		c, err := m.prepare(t, effect.BuiltinPack, shellTool, value.Map(entry("command", args[0])))
		if err == nil {
			c.Summary, c.Check = "shell "+value.Clip(args[0].String(), maxSummary), args[1].IsNull() || args[1].Truthy()
		}
		return c, err
	}
	return m.prepareHTTP(t, args[0], args[1], args[2], args[3], args[4], args[5:])
}

func (m *Machine) prepareHTTP(t *task, method, url, headers, body, check value.Value, options []value.Value) (*workerCall, error) {
	name := "http." + strings.ToLower(method.Str())
	if !url.IsText() {
		return nil, expect(name, url, value.KindStr)
	}
	request := []value.Entry{entry("method", method), entry("url", url)}
	if !headers.IsNull() {
		if !headers.HasFields() {
			return nil, expect("headers", headers, value.KindMap)
		}
		lines := headers.Entries()
		if m.Version.Has(rules.WholeCalls) {
			lines = slices.DeleteFunc(lines, func(line value.Entry) bool { return line.Value.IsNull() })
		}
		for i := range lines {
			var err error
			if lines[i].Value, err = value.Interpolate(lines[i].Value); err != nil {
				return nil, err
			}
		}
		request = append(request, entry("headers", value.Map(lines...)))
	}
	if !body.IsNull() {
		request = append(request, entry("body", body))
	}
	retries, full, err := httpOptions(options)
	if err != nil {
		return nil, err
	}
	if full {
		request = append(request, entry("full", value.Bool(true)))
	}
	// Code that writes may be repeated, with the same key, unless it stands beneath @unsafe.
	spec := ir.Tool{Name: "http", Writes: !isSafeMethod(method.Str()), External: true}
	c, err := m.prepare(t, effect.BuiltinPack, spec, value.Map(request...))
	if err == nil {
		c.Name, c.Summary, c.Check = name, name+" "+value.Clip(url.String(), maxSummary), check.IsNull() || check.Truthy()
		c.Retries, c.Full = retries, full
	}
	return c, err
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// shape gives a tool's result as the builtin that called it does.
func (c *workerCall) shape(result value.Value) (value.Value, error) {
	switch *c.Builtin {
	case ir.BuiltinNow:
		return calendar.ParseCommon(result.String())
	case ir.BuiltinUUID:
		return value.Str(result.String()), nil
	case ir.BuiltinRecall:
		return result.Get("facts"), nil
	case ir.BuiltinRecallOne:
		if values := result.Get("facts").Items(); len(values) > 0 {
			return values[0], nil
		}
	case ir.BuiltinHTTP:
		if status := result.Get("status").Int(); c.Check && status >= 400 {
			message := fmt.Sprintf("%s gave status %d: %s", c.Summary, status, value.Clip(result.Get("body").String(), maxRecordText))
			return value.Null, failure("http", value.Str(message), result)
		}
		if c.Full {
			return result, nil
		}
		return result.Get("body"), nil
	case ir.BuiltinShell:
		if code := result.Get("exit_code").Int(); c.Check && code != 0 {
			message := fmt.Sprintf("the command exited with status %d: %s", code, value.Clip(strings.TrimSpace(result.Get("stderr").Str()), maxRecordText))
			return value.Null, failure("shell", value.Str(message), value.Map(append(result.Entries(), entry("status", value.Int(code)))...))
		}
		return result.Get("stdout"), nil
	}
	return value.Null, nil
}

// pause is a sleep.
type pause struct{}

func (*pause) resume(m *Machine, t *task) error {
	t.takeResult()
	return m.finish(t, value.Null)
}

// consent is a call of approve.
type consent struct {
	Summary string `json:"summary"`
}

func (c *consent) resume(m *Machine, t *task) error {
	if ok, err := m.approved(t, "approve", c.Summary); !ok {
		return err
	}
	return m.finish(t, value.Bool(true))
}
