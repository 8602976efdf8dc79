package runs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
)

// Filter chooses runs. A run must match every field that is set.
type Filter struct {
	Agent     string // Agent takes in its skills; Agent.skill is that skill alone
	Status    State
	Open      bool // running or waiting
	Session   string
	Queue     string
	Tenant    contract.Tenant
	IDPrefix  string    // of the full ID
	Since     time.Time // the earliest Summary.Started
	ErrorKind string    // as Run.ErrorKind
}

const everyRun = "ExecutionStatus != 'ContinuedAsNew'"

// endings has the states that each of the server's closed statuses can stand for.
var endings = []struct {
	status string
	states []State
}{
	{"Completed", []State{Completed}},
	{"Failed", []State{Failed, Halted}},
	{"TimedOut", []State{Failed}},
	{"Canceled", []State{Canceled}},
	{"Terminated", []State{Canceled}},
}

// plainName matches text that means nothing to the server's query language.
// Other text is compared here instead, since servers differ in how they read an escaped quote.
var plainName = regexp.MustCompile(`^[\w.:/@ -]+$`)

// query narrows the server's list by what every server knows of every run, which our search attributes are not.
// It keeps the runs that are listed as open, since they may have ended in any way.
func (f Filter) query() string {
	terms := []string{everyRun}
	if plainName.MatchString(f.Agent) {
		terms = append(terms, fmt.Sprintf("(WorkflowType = '%s' OR WorkflowType STARTS_WITH '%[1]s.')", f.Agent))
	}
	if plainName.MatchString(f.Queue) {
		terms = append(terms, fmt.Sprintf("TaskQueue = '%s'", f.Queue))
	}
	if f.Tenant != "" {
		terms = append(terms, fmt.Sprintf("WorkflowId STARTS_WITH '%s'", f.Tenant.Prefix()))
	}
	if plainName.MatchString(f.IDPrefix) {
		terms = append(terms, fmt.Sprintf("WorkflowId STARTS_WITH '%s'", f.IDPrefix))
	}
	for _, ending := range endings {
		if !slices.ContainsFunc(ending.states, f.allows) {
			terms = append(terms, fmt.Sprintf("ExecutionStatus != '%s'", ending.status))
		}
	}
	if f.Since.Unix() > 0 {
		terms = append(terms, fmt.Sprintf("StartTime >= '%s'", f.Since.UTC().Format(time.RFC3339)))
	}
	return strings.Join(terms, " AND ")
}

func (f Filter) allows(state State) bool {
	if f.Open && !state.Open() {
		return false
	}
	if f.ErrorKind != "" && state != Failed && state != Halted {
		return false
	}
	return f.Status == "" || f.Status == state
}

// allowsNames judges a run by its agent, its ID and its tenant. The server's comparison of a tenant may ignore case.
func (f Filter) allowsNames(run Summary) bool {
	if f.Tenant != "" && contract.TenantOf(run.ID) != f.Tenant {
		return false
	}
	if !strings.HasPrefix(run.ID, f.IDPrefix) {
		return false
	}
	return f.Agent == "" || f.Agent == run.Agent || (run.Skill != "" && f.Agent == run.Agent+"."+run.Skill)
}

// mayMatch rules a listed execution out by what never changes in it, which spares a lookup.
func (f Filter) mayMatch(info *workflowpb.WorkflowExecutionInfo) bool {
	run := listed(info)
	if run.Session == "" {
		attribute := info.GetSearchAttributes().GetIndexedFields()[contract.SessionAttribute]
		_ = converter.GetDefaultDataConverter().FromPayload(attribute, &run.Session) // Not every server has it.
	}
	return f.allowsNames(run) && (f.Session == "" || run.Session == "" || run.Session == f.Session)
}

// matches reads a described run's history only for what the description leaves open.
func (s *Service) matches(ctx context.Context, f Filter, run *Run) (bool, error) {
	if !f.allowsNames(run.Summary) || !f.allows(run.State) || run.Started.Before(f.Since) || f.Queue != "" && run.Queue != f.Queue {
		return false, nil
	}
	if f.Session != "" {
		if inSession, err := s.isInSession(ctx, run, f.Session); !inSession {
			return false, err
		}
	}
	if f.ErrorKind == "" {
		return true, nil
	}
	// The failure's details are of no use here, and someone else's may not be readable.
	if err := s.addOutcome(ctx, run); err != nil && run.ErrorKind == "" && !isNotFound(err) {
		return false, fmt.Errorf("reading the outcome of run %s: %w", run.ID, err)
	}
	return run.ErrorKind == f.ErrorKind, nil
}

func (s *Service) isInSession(ctx context.Context, run *Run, session string) (bool, error) {
	if run.Session != "" {
		return run.Session == session, nil
	}
	began, err := s.beginningOf(ctx, run.ID)
	if err != nil {
		return false, err
	}
	run.Session = began.session
	if began.session == "" {
		return session == contract.PrivateSession(began.firstRun), nil
	}
	return session == began.session, nil
}
