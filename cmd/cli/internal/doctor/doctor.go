// Package doctor checks a set-up, and what programs need of it.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/node/home"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/chromium"
	"github.com/orchard/orchard/internal/tool/confine"
)

const checkTimeout = 10 * time.Second

// Health is how a check came out.
type Health string

// The outcomes of a check.
const (
	Healthy Health = "ok"
	Warning Health = "warning" // runs work, but something is missing
	Fault   Health = "fault"
)

// Finding is the outcome of one check.
type Finding struct {
	Name   string   `json:"name"`
	Status Health   `json:"status"`
	Detail string   `json:"detail"`
	Fix    []string `json:"fix,omitempty"` // commands
}

// Report is all that was found, in the shape that --json prints.
type Report struct {
	OK      bool         `json:"ok"` // no check found a fault
	Checks  []Finding    `json:"checks"`
	Pollers node.Pollers `json:"-"`
}

type doctor struct {
	*service.Service
	report Report
}

// Examine checks the set-up, and then each of the files.
func Examine(ctx context.Context, s *service.Service, files []string) Report {
	d := &doctor{Service: s}
	if d.checkStore(ctx, d.checkHome()) {
		d.checkTemporal(ctx)
	} else {
		d.note("temporal", Warning, "not checked, until the fault above is mended")
	}
	d.checkHost()
	for _, file := range files {
		d.checkProgram(file)
	}
	d.report.OK = !slices.ContainsFunc(d.report.Checks, func(f Finding) bool { return f.Status == Fault })
	return d.report
}

func (d *doctor) note(name string, status Health, detail string, fix ...string) {
	d.report.Checks = append(d.report.Checks, Finding{name, status, detail, fix})
}

// judge notes err at the given gravity, or else that all is well.
func (d *doctor) judge(name string, err error, gravity Health, well string) (ok bool) {
	if err != nil {
		d.note(name, gravity, err.Error())
	} else {
		d.note(name, Healthy, well)
	}
	return err == nil
}

// checkHome makes no data folder: where there is none, it tries the folder that would hold it.
func (d *doctor) checkHome() (ok bool) {
	dir, detail := d.Home, d.Home+" can be written to"
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		detail = d.Home + " will be made when it is needed"
	}
	probe, err := os.MkdirTemp(dir, ".probe-")
	if err == nil {
		err = os.Remove(probe)
	}
	if err != nil {
		err = home.Explain(d.Home, service.PathCause(err))
	}
	gravity := Fault
	if d.StoreURL != "" {
		gravity = Warning // a fleet's process has no use for it
	}
	return d.judge("data folder", err, gravity, detail)
}

func (d *doctor) checkStore(ctx context.Context, homeWorks bool) (ok bool) {
	kind := "PostgreSQL"
	if d.StoreURL == "" {
		if !homeWorks {
			return false
		}
		kind = "SQLite in the data folder"
	}
	if store.Absent(d.StoreURL, d.Home) {
		d.note("store", Healthy, kind+", not made yet")
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	dir, err := filepath.Abs(d.Home)
	if err != nil {
		return d.judge("store", err, Fault, "")
	}
	s, err := store.Open(ctx, d.StoreURL, dir)
	if err != nil {
		return d.judge("store", err, Fault, "")
	}
	agents, err := s.Agents(ctx)
	return d.judge("store", errors.Join(err, s.Close()), Fault, fmt.Sprintf("%s; deployed agents: %d", kind, len(agents)))
}

func (d *doctor) checkHost() {
	path, err := chromium.Find()
	if err != nil {
		err = fmt.Errorf("for the browser pack only: %w", err)
	}
	d.judge("chromium", err, Warning, path)
	d.judge("confinement", confinement(), Warning, "a workspace's commands can be confined")

	var set, unset []string
	for _, variable := range ir.ProviderKeyVariables() {
		if strings.TrimSpace(os.Getenv(variable)) != "" {
			set = append(set, variable)
		} else {
			unset = append(unset, variable)
		}
	}
	d.note("provider keys", Healthy, "set: "+cmp.Or(strings.Join(set, ", "), "none")+"; not set: "+cmp.Or(strings.Join(unset, ", "), "none"))
}

func confinement() error {
	if err := confine.Available(); err != nil {
		return fmt.Errorf("a workspace's commands are refused without --allow-unconfined: %w", err)
	}
	return nil
}
