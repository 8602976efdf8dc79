package activities

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	maxToolResult = toolenv.MaxResult
	toolDeadline  = 10 * time.Minute
	// toolGrace is how long a tool has to return once it is told to stop.
	toolGrace = 5 * time.Second
)

func missingTool(pack, tool string) error {
	return fmt.Errorf("this build of orch lacks the tool %s of the pack %q", tool, pack)
}

// callable is what the dispatcher needs of a pack's tool or an MCP server's.
type callable interface {
	ValidateArgs(args json.RawMessage) error
	Call(ctx context.Context, args json.RawMessage) (json.RawMessage, error)
}

func (j *job) findTool() (callable, error) {
	if j.Tool.Pack == effect.MCPPack {
		return j.mcpTool()
	}
	if tool, ok := j.Registry.Lookup(j.Tool.Pack, j.Tool.Tool); ok {
		return tool, nil
	}
	return nil, missingTool(j.Tool.Pack, j.Tool.Tool)
}

func (j *job) traits() ir.Traits { return j.Registry.Traits(j.Tool) }

// toolName is the name that the program knows.
func (j *job) toolName() string {
	if j.Tool.Pack == effect.MCPPack {
		return j.Name
	}
	return j.Tool.Tool
}

func (j *job) callTool(ctx context.Context) (effect.Result, error) {
	name := j.toolName()
	if refusal := j.Ceiling.Refusal(j.Tool.Resource); refusal != nil {
		return effect.Result{Error: refusal}, nil
	}
	tool, err := j.findTool()
	if err != nil {
		return failed("tool", err), nil
	}
	args, err := j.toolArgs()
	if err != nil {
		return failed("secret", err), nil
	}
	if err := j.refuseMarkers(args); err != nil {
		return failed("secret", err), nil
	}
	env, err := j.toolEnv()
	if err != nil {
		return failed("tool", err), nil
	}

	keeper := &fileKeeper{job: j}
	env.Files = keeper
	limited, cancel := context.WithTimeout(toolenv.With(ctx, env), toolDeadline)
	defer cancel()
	output, err := j.invoke(limited, tool, args)
	switch {
	case err == nil:
		result := j.toolResult(output)
		result.Content, result.RetryAfterMS = j.redactor.Text(env.Aside.Content), env.Aside.RetryAfter.Milliseconds()
		j.warnOfRedaction(limited)
		result.Files = keeper.attached
		return result, nil
	case errors.As(err, new(handBack)):
		return effect.Result{}, err
	case toolenv.IsUnable(err) && j.mayPassOn():
		return effect.Result{}, unable{errors.New(j.errorText(err.Error()))}
	case ctx.Err() != nil:
		return effect.Result{}, err
	case limited.Err() != nil:
		late := fmt.Errorf("%s did not finish in %d minutes", name, toolDeadline/time.Minute)
		if j.Tool.NeverAgain {
			return effect.Result{Lost: late.Error()}, nil
		}
		return failed("timeout", late), nil
	case j.Tool.NeverAgain && (toolenv.IsTransient(err) || toolenv.IsInterrupted(err)):
		return effect.Result{Lost: fmt.Sprintf("%s: %v", name, err)}, nil
	case toolenv.IsTransient(err):
		return effect.Result{}, fmt.Errorf("%s: %w", name, err)
	}
	failure := toolenv.Failure(err)
	if j.Tool.Pack == effect.BuiltinPack && failure.Kind == "tool" {
		failure.Kind = name
	}
	if len(failure.Detail) > maxToolResult || !json.Valid(failure.Detail) {
		failure.Detail = nil
	}
	failure.Detail = validUTF8(failure.Detail)
	return effect.Result{Error: failure}, nil
}

// toolArgs fills in secrets, except for the memory pack, which would put them in the store.
func (j *job) toolArgs() (json.RawMessage, error) {
	if j.Tool.Sealed.IsNull() || j.traits().Memory {
		return j.Tool.Args, nil
	}
	return j.unsealJSON(j.Tool.Sealed)
}

func (j *job) toolEnv() (toolenv.Env, error) {
	env := toolenv.Env{
		Key: j.Run.Key, RunID: j.workflowID, Workdir: j.workdir, Home: j.Home, Facts: facts{j},
		Egress: j.Tool.Egress, Ceiling: j.Ceiling, Redactor: j.redactor, SecretFiles: j.env.Files(), Room: j.room,
	}
	env.Warnings, env.Aside, env.ForModel = &j.warnings, new(toolenv.Aside), j.Tool.ForModel
	if j.traits().Resident {
		env.Residents = j.Residents.Of(j.residentRun())
	}
	var err error
	if env.Dir, err = filepath.Abs(filepath.Join(j.workdir, filepath.FromSlash(j.agent.Dir))); err != nil {
		return env, err
	}
	j.inWorkspace(&env)
	env.SettingsOf = j.settingsOf
	env.Settings, err = j.settingsOf(j.Tool.Pack)
	return env, err
}

func (j *job) settingsOf(pack string) (json.RawMessage, error) {
	for _, use := range j.agent.Packs {
		if use.Pack.Name == pack {
			return j.unsealJSON(use.Settings)
		}
	}
	return nil, nil
}

// proveIfWriting is the last thing before a call, so that a worker that was paused starts no write that has timed out.
func (j *job) proveIfWriting(ctx context.Context) error {
	if !j.Tool.Writes && !j.Tool.NeverAgain {
		return nil
	}
	return j.pulseOf(ctx).prove(ctx)
}

// invoke runs the tool on a goroutine of its own, so that one that panics or never returns harms only its call.
func (j *job) invoke(ctx context.Context, tool callable, args json.RawMessage) (json.RawMessage, error) {
	type outcome struct {
		output json.RawMessage
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: fmt.Errorf("%s ended its goroutine without a result", j.toolName())}
		defer func() {
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("%s panicked: %v", j.toolName(), cause)
				activity.GetLogger(ctx).Error(j.errorText(o.err.Error()), "stack", string(debug.Stack()))
			}
			done <- o
		}()
		if err := tool.ValidateArgs(args); err != nil {
			o.err = &effect.Failure{Kind: "argument", Message: fmt.Sprintf("bad arguments for %s: %v", j.toolName(), err)}
			return
		}
		if _, provesItself := tool.(mcpTool); !provesItself {
			o.err = j.proveIfWriting(ctx)
			if o.err != nil {
				return
			}
		}
		o.output, o.err = tool.Call(ctx, args)
	}()
	select {
	case o := <-done:
		return o.output, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-done:
		return o.output, o.err
	case <-time.After(toolGrace):
		return nil, errors.New("it did not stop when it was told to")
	}
}

func (j *job) toolResult(output json.RawMessage) effect.Result {
	switch {
	case len(output) == 0:
		output = json.RawMessage("null")
	case len(output) > maxToolResult:
		return failed("tool", fmt.Errorf("the result of %s has %d bytes, and the limit is %d MiB", j.toolName(), len(output), maxToolResult>>20))
	case !json.Valid(output):
		return failed("tool", fmt.Errorf("the result of %s is not JSON", j.toolName()))
	}
	return effect.Result{Value: j.redactor.JSON(validUTF8(output))}
}

// validUTF8 mends text once, so that every reader of history sees the same.
func validUTF8(data []byte) []byte { return bytes.ToValidUTF8(data, []byte("\uFFFD")) }

func (j *job) unsealJSON(sealed value.Value) (json.RawMessage, error) {
	plain, err := value.Unseal(sealed, j.env.Lookup)
	if err != nil {
		return nil, err
	}
	return value.OrderedJSON(plain)
}
