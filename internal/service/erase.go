package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/workspace"
)

// EraseRequest names a session, a tenant, or with both that tenant's session. In place of a session it may name a run that has none.
type EraseRequest struct {
	Tenant  contract.Tenant
	Session string
	Run     string
	DryRun  bool
	Wait    time.Duration // for Temporal to delete histories

	private []string // the private sessions of Run
}

// Erased is what an erasure has removed, or would remove.
type Erased struct {
	DryRun      bool     `json:"dry_run"`
	Sessions    []string `json:"sessions"`
	Runs        []string `json:"runs"`
	Histories   int      `json:"histories"`
	ExpiredRuns int      `json:"expired_runs"` // as store.Erasure.Expired
	Vectors     int      `json:"vectors"`
	Blobs       int      `json:"blobs"`
	Bytes       int64    `json:"bytes"`
	// Left says what of the customer's the erasure could not remove.
	Left []string `json:"left"`
	// UntracedForks are sessions of forks whose originals are no longer known. They stay.
	UntracedForks []string `json:"untraced_forks"`
}

// Erase removes all that the store and Temporal hold of a session or a tenant. It bars the runs from the store, then
// deletes their histories, and only then their data, by which it finds them. So it can be repeated after any failure.
func (s *Service) Erase(ctx context.Context, r EraseRequest) (*Erased, error) {
	if r.Run != "" && r.Session != "" {
		return nil, refuse(Invalid, "give a run or a session, not both")
	}
	if r.Session != "" || (r.Tenant == "" && r.Run == "") {
		if err := CheckName("the session's name", r.Session); err != nil {
			return nil, err
		}
	}
	if owner := contract.TenantOf(r.Session); owner != "" && r.Tenant != "" && owner != r.Tenant {
		return nil, refuse(Invalid, "the session %q is not the tenant %s's", r.Session, r.Tenant)
	}
	elsewhere, err := s.connectToErase(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.Run != "" {
		if r, err = s.asPrivateSessions(ctx, r); err != nil {
			return nil, err
		}
	}
	found, err := s.survey(ctx, r, len(elsewhere) == 0)
	if err != nil {
		return nil, fmt.Errorf("nothing was erased: %w", err)
	}
	if found.isEmpty() {
		return nil, unknownCustomer(r, found.tenantsWith(r.Session))
	}
	report := &Erased{DryRun: r.DryRun, Left: append(found.left(), elsewhere...), Histories: len(found.histories)}
	var erased store.Erased
	if r.DryRun {
		erased, err = s.Node.Store.Measure(ctx, found.erasure(), workspace.Follower(ctx, s.Node.Store))
	} else if found, report.Histories, err = s.deleteHistories(ctx, r, found); err == nil {
		erased, err = s.eraseData(ctx, found.erasure())
	}
	if errors.Is(err, store.ErrLogInUse) {
		report.Left = append(report.Left, err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("the erasure is not complete, so repeat it: %w", err)
	}
	if !r.DryRun {
		if err := s.Node.EmptyServerLog(ctx); err != nil {
			report.Left = append(report.Left, "the embedded server's write-ahead log may still hold deleted bytes, until the next erasure: "+err.Error())
		}
	}
	report.Sessions, report.Runs, report.UntracedForks = found.shownSessions(), sortedKeys(found.runs), found.untracedForks()
	report.ExpiredRuns, report.Vectors, report.Blobs, report.Bytes = len(found.expired), erased.Vectors, erased.Blobs, erased.Bytes
	report.Left = append([]string{}, report.Left...)
	return report, nil
}

// connectToErase refuses a server that has had none of the store's runs, and tells of any other that has had some.
func (s *Service) connectToErase(ctx context.Context, r EraseRequest) (elsewhere []string, err error) {
	connected, err := s.ConnectExisting(ctx)
	switch {
	case err != nil:
		return nil, err
	case !connected && !store.Absent(s.StoreURL, s.Home):
		return nil, errors.New("nothing was erased: there is no server to ask about this store's runs; set TEMPORAL_ADDRESS")
	case !connected:
		return nil, unknownCustomer(r, nil)
	case s.Node.Store == nil:
		return nil, errors.New("nothing was erased: set ORCH_STORE or ORCH_HOME as the workers have them")
	}
	used, others, err := serversOfStore(ctx, s.Node)
	if err != nil {
		return nil, fmt.Errorf("nothing was erased: %w", err)
	}
	if !used && len(others) > 0 {
		return nil, fmt.Errorf("nothing was erased: this store's runs are on %s, and not on the Temporal server or namespace in use now", others[0].Name)
	}
	for _, server := range others {
		elsewhere = append(elsewhere, fmt.Sprintf("this store has also had runs on %s, which may still have histories", server.Name))
	}
	return elsewhere, nil
}

func unknownCustomer(r EraseRequest, tenants []string) error {
	switch {
	case r.Run != "":
		return refuse(NotFound, "there is no run with the full ID %q", r.Tenant.Full(r.Run))
	case r.Session == "":
		return refuse(NotFound, "the tenant %s has no runs and no sessions", r.Tenant)
	case r.Tenant != "":
		return refuse(NotFound, "the tenant %s has no session %q", r.Tenant, r.Session)
	case len(tenants) > 0:
		return refuse(NotFound, "only tenants have a session %q, so name one of them: %s", r.Session, someOf(tenants))
	}
	return refuse(NotFound, "there is no session %q", r.Session)
}

func someOf(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// deleteHistories goes on until a survey finds none, since runs may roll over, be forked or start meanwhile. It gives that survey.
func (s *Service) deleteHistories(ctx context.Context, r EraseRequest, found *survey) (_ *survey, deleted int, err error) {
	for deadline := time.Now().Add(r.Wait); ; {
		if err := s.Node.Store.Bar(ctx, found.erasure()); err != nil {
			return nil, 0, err
		}
		if len(found.histories) == 0 {
			return found, deleted, nil
		}
		left := found.histories
		if deleted == 0 || time.Now().Before(deadline) {
			if left, err = s.Runs.Delete(ctx, found.histories, deadline); err != nil {
				return nil, 0, err
			}
		}
		if len(left) > 0 {
			return nil, 0, fmt.Errorf("after %s Temporal still has histories or list entries of %s, and the store still has all the data", r.Wait, someOf(idsOf(left)))
		}
		deleted += len(found.histories)
		if found, err = s.survey(ctx, r, found.onlyServer); err != nil {
			return nil, 0, err
		}
	}
}

func idsOf(executions []runs.Execution) (ids []string) {
	for _, e := range executions {
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (s *Service) eraseData(ctx context.Context, e store.Erasure) (store.Erased, error) {
	if err := s.Runs.Claims.Forget(e.Runs); err != nil {
		return store.Erased{}, err
	}
	workspace.Sweep(workspace.CopiesIn(s.Home)) // A worker that lives removes its own copies of runs that have ended.
	return s.Node.Store.Erase(ctx, e, workspace.Follower(ctx, s.Node.Store))
}

// name is the full name of the session, or the tenant's prefix.
func (r EraseRequest) name() string { return cmp.Or(r.Tenant.Full(r.Session), r.Tenant.Prefix()) }
