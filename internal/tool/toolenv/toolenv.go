// Package toolenv is what passes between the dispatcher and a pack's tool
// besides arguments and a result: the call's surroundings, and the meaning of its error.
package toolenv

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/resident"
)

// MaxResult is the most bytes that a tool's result may have.
const MaxResult = 16 << 20

// Env is the surroundings of one call.
type Env struct {
	Key      string          // the idempotency key
	RunID    string          // the workflow's ID
	Dir      string          // the absolute folder of the agent's file on this worker
	Workdir  string          // the folder that the worker's programs' paths start from
	Home     string          // our data folder
	Settings json.RawMessage // the options in the pack's `use`, with secrets filled in; may be empty or null
	Facts    Facts
	Files    Files
	Egress   effect.Egress
	Ceiling  Ceiling
	// Redactor is for a tool that cuts text: it must redact first. The dispatcher redacts whole results.
	Redactor *secret.Redactor
	// Warnings takes what Warn is given. Nil drops it.
	Warnings *Warnings
	// ForModel is set when the result goes straight to a model, and so may hold more than code expects.
	ForModel bool
	// Aside, unless it is nil, takes what the machine needs beside the result.
	Aside *Aside
	// SecretFiles are the program's dotenv files, which no tool may touch.
	SecretFiles []string
	// SettingsOf gives the Settings of another pack, which are empty if the agent does not use it.
	SettingsOf func(pack string) (json.RawMessage, error)
	// Residents is what the run keeps open on this worker. Only a tool with a host that keeps state has it.
	Residents *resident.Set
	// Room is what a tool takes from before it holds more than Small bytes. Nil means no limit.
	Room *Lease
	// Workspace is set when Dir is the run's private copy of its workspace, which may lie under Home.
	Workspace *Workspace
}

// OutputFolder is where a workspace keeps the long output of commands.
const OutputFolder = ".orch-output"

// Aside is read only once its call has succeeded.
type Aside struct {
	Content    string        // the text of an MCP tool's structured result
	RetryAfter time.Duration // of an HTTP response
}

// Workspace is what a tool must know of the run's workspace.
type Workspace struct {
	Temp    string // a private folder, which is not saved
	Network bool   // commands may use the network
	// Ignores reports whether a path from Dir, with slashes, is left out of what is saved.
	Ignores func(path string, isDir bool) bool
}

// Facts are those of the calling agent's memory and session.
type Facts interface {
	Remember(ctx context.Context, key, value string) error
	// Forget reports whether there was such a fact.
	Forget(ctx context.Context, key string) (bool, error)
	All(ctx context.Context) ([]effect.Fact, error)
}

type envKey struct{}

// With gives the context for a call.
func With(ctx context.Context, env Env) context.Context {
	return context.WithValue(ctx, envKey{}, env)
}

// From gives the call's Env, which is zero outside a call.
func From(ctx context.Context) Env {
	env, _ := ctx.Value(envKey{}).(Env)
	return env
}

type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// Transient marks an error after which running the call again may help. It keeps nil as nil.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transient{err}
}

// IsTransient reports whether err was marked by Transient.
func IsTransient(err error) bool { return errors.As(err, new(transient)) }

type interrupted struct{ error }

func (i interrupted) Unwrap() error { return i.error }

// Interrupted marks the error of a call that was given up half done, as at a timeout. It is not
// run again: the program gets the error, or an unknown outcome if the call is never-again.
func Interrupted(err error) error { return interrupted{err} }

// IsInterrupted reports whether err was marked by Interrupted.
func IsInterrupted(err error) bool { return errors.As(err, new(interrupted)) }

type unable struct{ error }

func (u unable) Unwrap() error { return u.error }

// Unable marks a refusal that is due only to this worker's Ceiling, of a call that has sent nothing.
func Unable(err error) error { return unable{err} }

// IsUnable reports whether another worker could make the call instead: err was marked by Unable, and not as half done.
func IsUnable(err error) bool {
	return errors.As(err, new(unable)) && !IsTransient(err) && !IsInterrupted(err)
}

// Failure is a tool's error as the program sees it: of kind tool, unless it wraps an *effect.Failure.
func Failure(err error) *effect.Failure {
	var marked *effect.Failure
	if errors.As(err, &marked) {
		return &effect.Failure{Kind: marked.Kind, Message: err.Error(), Detail: marked.Detail}
	}
	return &effect.Failure{Kind: "tool", Message: err.Error()}
}
