package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider/mock"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/text"
)

// Program is IR, with the place that its paths start from.
type Program struct {
	*ir.Program
	Encoded      []byte
	Folder, File string // none for a deployed program
	hash         string // only of one that was read from the store
	exposedOnly  bool   // a skill with @expose(false) is as if it were not there
}

// Agent gives the name of the agent that the program runs.
func (p *Program) Agent() string { return p.Agents[0].Name }

func (p *Program) secretSource() secret.Source { return secret.Source{Workdir: p.Folder, Dotenv: true} }

// LocalEnv gives the variables that a run in this process would see.
func (p *Program) LocalEnv() *secret.Env { return secret.Load(p.Program, p.secretSource()) }

// CheckSecrets fails if a run in this process is sure to lack a key or a dotenv file.
func (p *Program) CheckSecrets() error { return secret.Preflight(p.Program, p.secretSource()) }

// CheckPrices fails if a run in this process is sure to be refused for a spend cap that cannot be kept.
func (p *Program) CheckPrices() error { return prices.Check(p.Program, p.LocalEnv().Text) }

// checkRunnable fails if a new run in this process is sure to.
func (p *Program) checkRunnable() error {
	if err := p.CheckSecrets(); err != nil {
		return err
	}
	return p.CheckPrices()
}

// Loaded is the outcome of reading one file.
type Loaded struct {
	Program     *Program // nil if there is an error
	Diagnostics []compiler.Diagnostic
}

// Messages gives the diagnostics as plain text.
func (l Loaded) Messages() []string {
	texts := make([]string, len(l.Diagnostics))
	for i, d := range l.Diagnostics {
		texts[i] = strings.TrimSuffix(d.Render(false), "\n")
	}
	return texts
}

// Load reads a file of source or IR.
func (s *Service) Load(path string) Loaded {
	var (
		loaded Loaded
		code   *ir.Program
		err    error
	)
	if HoldsIR(path) {
		code, err = readIR(path)
	} else {
		code, loaded.Diagnostics = compiler.Compile(path, compiler.Options{Packs: s.Packs.Catalog(), Home: s.Home})
	}
	if code != nil {
		loaded.Program, err = newProgram(code, path)
	}
	if err != nil {
		loaded.Diagnostics = append(loaded.Diagnostics, compiler.Diagnostic{File: path, Severity: compiler.SeverityError, Message: err.Error()})
	}
	return loaded
}

// Check gives a file's diagnostics, and makes no program.
func (s *Service) Check(path string) []compiler.Diagnostic {
	if HoldsIR(path) {
		return s.Load(path).Diagnostics
	}
	_, diagnostics := compiler.Compile(path, compiler.Options{Packs: s.Packs.Catalog(), CheckOnly: true, Home: s.Home})
	return diagnostics
}

func newProgram(code *ir.Program, path string) (*Program, error) {
	if err := mock.Validate(code); err != nil {
		return nil, err
	}
	encoded, err := ir.Encode(code)
	if err != nil {
		return nil, err
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return &Program{Program: code, Encoded: encoded, Folder: folder, File: filepath.Base(path)}, nil
}

const maxIR = 256 << 20

var jsonObject = regexp.MustCompile(`^\s*\{\s*"`)

// HoldsIR tells IR from source, which never begins as JSON does. It leaves a file that it cannot read to the compiler.
func HoldsIR(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	start, err := ReadAtMost(path, 512)
	return err == nil && jsonObject.Match(text.TrimBOM(start))
}

func readIR(path string) (*ir.Program, error) {
	data, err := ReadAtMost(path, maxIR+1)
	if err != nil {
		return nil, PathCause(err)
	}
	if len(data) > maxIR {
		return nil, fmt.Errorf("the IR is larger than %d MiB", maxIR>>20)
	}
	return ir.Decode(text.TrimBOM(data))
}

// storedProgram gives the program that a run began with.
func storedProgram(ctx context.Context, from *store.Store, origin runs.Origin) (*Program, error) {
	encoded, err := from.Program(ctx, origin.Program)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("it began with another store; set ORCH_STORE as it was then: %w", err)
	}
	if err != nil {
		return nil, err
	}
	code, err := ir.Decode(encoded)
	if err != nil {
		return nil, err
	}
	return &Program{Program: code, Encoded: encoded, Folder: origin.Folder, File: origin.File, hash: origin.Program}, nil
}
