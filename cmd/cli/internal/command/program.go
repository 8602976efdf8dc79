package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
)

// program is IR, with the place that its paths start from.
type program struct {
	*ir.Program
	encoded      []byte
	folder, file string
}

func (p *program) agent() string { return p.Agents[0].Name }

// checkRunnable fails if a new run in this process is sure to.
func (p *program) checkRunnable() error {
	if err := p.checkSecrets(); err != nil {
		return err
	}
	return p.checkPrices()
}

// checkSecrets fails if a run in this process is sure to lack a key or a dotenv file.
func (p *program) checkSecrets() error {
	return secret.Preflight(p.Program, secret.Source{Workdir: p.folder, Dotenv: true})
}

// checkPrices fails if a run in this process is sure to be refused for a spend cap that cannot be kept.
func (p *program) checkPrices() error {
	return prices.Check(p.Program, secret.Load(p.Program, secret.Source{Workdir: p.folder, Dotenv: true}).Text)
}

// compilation is the outcome of reading one file.
type compilation struct {
	path        string
	program     *program // nil if there is an error
	diagnostics []compiler.Diagnostic
}

func (c compilation) messages() []string {
	texts := make([]string, len(c.diagnostics))
	for i, d := range c.diagnostics {
		texts[i] = strings.TrimSuffix(d.Render(false), "\n")
	}
	return texts
}

// compile reads a file of source or IR.
func (a *app) compile(path string) compilation {
	c := compilation{path: path}
	var (
		code *ir.Program
		err  error
	)
	if holdsIR(path) {
		code, err = readIR(path)
	} else {
		code, c.diagnostics = compiler.Compile(path, compiler.Options{Packs: a.packs.Catalog()})
	}
	if code != nil {
		c.program, err = newProgram(code, path)
	}
	if err != nil {
		c.diagnostics = append(c.diagnostics, compiler.Diagnostic{File: path, Severity: compiler.SeverityError, Message: err.Error()})
	}
	return c
}

func newProgram(code *ir.Program, path string) (*program, error) {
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
	return &program{code, encoded, folder, filepath.Base(path)}, nil
}

const maxIR = 256 << 20

var jsonObject = regexp.MustCompile(`^\x{FEFF}?\s*\{\s*"`)

// holdsIR tells IR from source, which never begins as JSON does. It leaves a file that it cannot read to the compiler.
func holdsIR(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	start, err := readAtMost(path, 512)
	return err == nil && jsonObject.Match(start)
}

func readIR(path string) (*ir.Program, error) {
	data, err := readAtMost(path, maxIR+1)
	if err != nil {
		return nil, pathCause(err)
	}
	if len(data) > maxIR {
		return nil, fmt.Errorf("the IR is larger than %d MiB", maxIR>>20)
	}
	return ir.Decode(data)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, errors.Join(err, f.Close())
}

// pathCause drops the operation and path from an error, for a message that names the file itself.
func pathCause(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// load compiles a file, and shows its diagnostics.
func (a *app) load(path string) (*program, error) {
	c := a.compile(path)
	a.showDiagnostics(c.diagnostics)
	if c.program == nil {
		return nil, errBadProgram
	}
	return c.program, nil
}

func (a *app) loadAgent(path string) (*program, error) {
	p, err := a.load(path)
	if err == nil && len(p.Agents) == 0 {
		return nil, usagef("%s has no agent to run", path)
	}
	return p, err
}

// storedProgram gives the program that a run began with.
func storedProgram(ctx context.Context, s *store.Store, origin runs.Origin) (*program, error) {
	encoded, err := s.Program(ctx, origin.Program)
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
	return &program{code, encoded, origin.Folder, origin.File}, nil
}
