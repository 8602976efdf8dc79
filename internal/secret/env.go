// Package secret is a worker's view of the environment: it fills in sealed
// values, and keeps their text out of all that is recorded.
package secret

import (
	"os"
	"slices"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// Source says what a worker lets programs read.
type Source struct {
	Workdir string // the main file's folder
	Dotenv  bool   // read the program's dotenv files
	// Allow reports whether programs may read a variable; nil allows all.
	// A provider's own variable is allowed as that provider's key, unless the program chose the server.
	Allow func(name string) bool
}

// Env is the environment of one program. It never changes the process's.
type Env struct {
	names   []string // that the program mentions
	allow   func(name string) bool
	files   map[string]string
	fileErr error
	paths   []string
}

// Load reads the program's dotenv files, of which the first to set a name wins.
// If one cannot be read, Err says so, as does the lookup of a name that it might have set.
func Load(p *ir.Program, from Source) *Env {
	e := &Env{names: p.Env, allow: from.Allow}
	for _, file := range p.EnvFiles {
		e.paths = append(e.paths, locate(from.Workdir, file))
	}
	if len(e.paths) == 0 {
		e.paths = []string{locate(from.Workdir, defaultDotenv)}
	}
	if from.Dotenv {
		e.files, e.fileErr = readDotenv(from.Workdir, p.EnvFiles)
	}
	return e
}

// Files gives the paths of the program's dotenv files, whether or not this worker reads them.
func (e *Env) Files() []string { return e.paths }

// Err tells why a dotenv file could not be read.
func (e *Env) Err() error { return e.fileErr }

// Lookup gives a variable's text. Its error is a *value.Error that names the variable.
func (e *Env) Lookup(name string) (string, error) {
	if e.allow != nil && !e.allow(name) {
		return "", value.Errorf("secret", "this worker does not let programs read env.%s; start it with --allow-env %s", name, name)
	}
	if text, ok := e.find(name); ok {
		return text, nil
	}
	if e.fileErr != nil {
		return "", value.Errorf("secret", "environment variable %s is not set, and %v", name, e.fileErr)
	}
	return "", value.Errorf("secret", "environment variable %s is not set", name)
}

func (e *Env) find(name string) (string, bool) {
	if text, ok := os.LookupEnv(name); ok {
		return text, true
	}
	text, ok := e.files[name]
	return text, ok
}

// Text gives a setting that is a string, a secret, or null for "".
func (e *Env) Text(setting value.Value) (string, error) {
	if setting.IsNull() {
		return "", nil
	}
	plain, err := value.Unseal(setting, e.Lookup)
	if err != nil {
		return "", err
	}
	return value.Text(plain)
}

// Allowing gives a Source's Allow for a list of names, in which "*" stands for all.
func Allowing(names []string) func(name string) bool {
	return func(name string) bool { return slices.Contains(names, name) || slices.Contains(names, "*") }
}
