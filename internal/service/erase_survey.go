package service

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// startingFor is how long after its input was stored a run that Temporal lacks may yet be started.
const startingFor = 10 * time.Minute

// forkSession matches the names that orch gives to the sessions of forks.
var forkSession = regexp.MustCompile(`^fork-[a-z2-7]{10}$`)

// survey is what the store and Temporal have of everybody, and which of it is one customer's.
type survey struct {
	EraseRequest
	store.Inventory
	onlyServer bool                        // no other Temporal server has used the store
	executions map[string][]runs.Execution // by workflow ID
	complete   map[string]bool             // the IDs whose executions have been read from history

	sessions, runs map[string]bool
	histories      []runs.Execution
	expired        []string
	shared         map[string]string // IDs that another session has used too, with its name
}

func (s *Service) survey(ctx context.Context, r EraseRequest, onlyServer bool) (_ *survey, err error) {
	v := &survey{
		EraseRequest: r, onlyServer: onlyServer,
		complete: map[string]bool{}, sessions: setOf(r.private), runs: map[string]bool{}, shared: map[string]string{},
	}
	if v.Inventory, err = s.Node.Store.Inventory(ctx); err != nil {
		return nil, err
	}
	if v.executions, err = s.Runs.Executions(ctx); err != nil {
		return nil, err
	}
	if err := s.readUnrecorded(ctx, v); err != nil {
		return nil, err
	}
	if r.Run != "" { // Until a worker begins it, only its history names its private session.
		if err := s.readExecutions(ctx, v, r.Run); err != nil {
			return nil, err
		}
	}
	if err := s.traceForks(ctx, v); err != nil {
		return nil, err
	}
	v.spread()
	for _, id := range sortedKeys(v.runs) {
		if err := s.readExecutions(ctx, v, id); err != nil {
			return nil, err
		}
		v.chooseHistories(id)
	}
	v.chooseExpired()
	return v, nil
}

func (s *Service) readExecutions(ctx context.Context, v *survey, id string) (err error) {
	if !v.complete[id] {
		v.executions[id], err = s.Runs.AllExecutions(ctx, id, v.executions[id])
		v.complete[id] = true
	}
	return err
}

// readUnrecorded asks history for the sessions that neither the store nor the list names: those of runs that another
// client started and no worker has begun, and of release 1's. Other people's workflows in the namespace are left alone.
func (s *Service) readUnrecorded(ctx context.Context, v *survey) error {
	agents, err := s.Node.Store.Agents(ctx)
	if err != nil {
		return err
	}
	recorded, unread := v.recordedRuns(), map[string]bool{}
	for id := range v.LastWrites {
		unread[id] = !recorded[id] && len(v.executions[id]) == 0
	}
	for id, executions := range v.executions {
		_, stored := v.LastWrites[id]
		for _, e := range executions {
			ours := stored || slices.ContainsFunc(agents, func(d store.Deployment) bool { return d.Agent == e.Agent })
			if ours && e.Session == "" && !e.HasOrigin && (e.Open || !recorded[id]) {
				unread[id] = true
			}
		}
	}
	for _, id := range sortedKeys(unread) {
		if err := s.readExecutions(ctx, v, id); err != nil {
			return err
		}
	}
	return nil
}

// traceForks finds the originals of the forks that release 1 made, of which the store has no record.
func (s *Service) traceForks(ctx context.Context, v *survey) error {
	traced := v.tracedSessions()
	for _, executions := range v.executions {
		for _, e := range executions {
			if traced[e.Session] || !forkSession.MatchString(e.Session) {
				continue
			}
			original, origin, err := s.Runs.ForkedFrom(ctx, e)
			if err != nil {
				return err
			}
			if v.ownsAll(original) {
				origin = v.name()
			}
			if origin != "" {
				v.Members, traced[e.Session] = append(v.Members, store.Member{Run: e.ID, Session: e.Session, Origin: origin}), true
			}
		}
	}
	return nil
}

// ownsAll reports whether a name is of a tenant that is erased as a whole.
func (v *survey) ownsAll(name string) bool {
	return v.Session == "" && contract.TenantOf(name) == v.Tenant
}

// links has each run's sessions, from every source, and an entry for each name that has none.
func (v *survey) links() []store.Member {
	links := slices.Clone(v.Members)
	for _, owner := range v.Owners {
		links = append(links, store.Member{Run: owner.Workflow, Session: contract.PrivateSession(owner.FirstRun)})
	}
	for id, executions := range v.executions {
		for _, e := range executions {
			links = append(links, store.Member{Run: id, Session: e.Session})
		}
	}
	for id := range v.LastWrites {
		links = append(links, store.Member{Run: id})
	}
	for _, session := range v.Sessions {
		links = append(links, store.Member{Session: session})
	}
	return links
}

// spread goes from sessions to their runs and forks, and from a tenant's runs to their private sessions, until nothing is new.
func (v *survey) spread() {
	links, name := v.links(), v.name()
	isChosen := func(session string) bool {
		// The vectors of a tenant's private session are stored under its name with the tenant's prefix.
		_, short := contract.SplitTenant(session)
		return session == name || v.sessions[session] || v.ownsAll(session) || (isPrivate(short) && v.sessions[short])
	}
	for before := -1; before != len(v.sessions); {
		before = len(v.sessions)
		for _, link := range links {
			owned := v.ownsAll(link.Run)
			chosen := isChosen(link.Session) || isChosen(link.Origin) || (owned && isPrivate(link.Session))
			if chosen && link.Session != "" {
				v.sessions[link.Session] = true
			}
			if (chosen || owned) && link.Run != "" {
				v.runs[link.Run] = true
			}
		}
	}
}

func isPrivate(session string) bool { return strings.HasPrefix(session, contract.PrivateSession("")) }

// chooseHistories spares an ID's executions in other sessions, and with them all that is stored under that ID.
func (v *survey) chooseHistories(id string) {
	executions := v.executions[id]
	// After a retry or a reset, the executions of one private run differ in what they take for its first.
	private := isPrivate(v.name())
	for _, e := range executions {
		if e.Session == "" || v.sessions[e.Session] || v.ownsAll(id) || (private && isPrivate(e.Session)) {
			v.histories = append(v.histories, e)
		} else {
			v.shared[id] = e.Session
			delete(v.runs, id)
		}
	}
	if v.shared[id] != "" { // A retry that names no session may be the other's.
		v.histories = slices.DeleteFunc(v.histories, func(e runs.Execution) bool { return e.ID == id && e.Session == "" })
	}
}

// chooseExpired takes the runs of which nothing can say any more whether they were the customer's, and which nobody needs.
func (v *survey) chooseExpired() {
	stored, recorded := setOf(v.Sessions), v.recordedRuns()
	begun, private := map[string]bool{}, map[string]bool{}
	for _, owner := range v.Owners {
		begun[owner.Workflow] = true
		private[owner.Workflow] = private[owner.Workflow] || stored[contract.PrivateSession(owner.FirstRun)]
	}
	for id, written := range v.LastWrites {
		tenant := contract.TenantOf(id)
		mayBeTheirs := !v.runs[id] && !recorded[id] && !private[id] && (tenant == "" || tenant == contract.TenantOf(v.name()))
		gone := v.onlyServer && len(v.executions[id]) == 0 && (begun[id] || time.Since(written) > startingFor)
		if mayBeTheirs && gone {
			v.expired = append(v.expired, id)
		}
	}
}

func (v *survey) recordedRuns() map[string]bool {
	recorded := map[string]bool{}
	for _, m := range v.Members {
		recorded[m.Run] = true
	}
	return recorded
}

func (v *survey) tracedSessions() map[string]bool {
	traced := map[string]bool{}
	for _, m := range v.Members {
		traced[m.Session] = traced[m.Session] || m.Origin != ""
	}
	return traced
}

func (v *survey) isEmpty() bool { return len(v.sessions)+len(v.runs) == 0 }

func (v *survey) erasure() store.Erasure {
	e := store.Erasure{Name: v.name(), Sessions: sortedKeys(v.sessions), Runs: sortedKeys(v.runs), Expired: v.expired}
	if !v.sessions[e.Name] {
		e.Sessions = append(e.Sessions, e.Name)
	}
	for _, owner := range v.Owners {
		if v.runs[owner.Workflow] {
			e.Owners = append(e.Owners, owner)
		}
	}
	for _, h := range v.histories {
		e.Owners = append(e.Owners, store.Owner{Workflow: h.ID, FirstRun: h.RunID})
	}
	return e
}

// shownSessions leaves out the private sessions, for which their runs stand.
func (v *survey) shownSessions() []string {
	return slices.DeleteFunc(sortedKeys(v.sessions), func(session string) bool {
		_, short := contract.SplitTenant(session)
		return short == "" || (isPrivate(short) && (session != v.name() || v.Run != ""))
	})
}

func (v *survey) left() (left []string) {
	for _, id := range slices.Sorted(maps.Keys(v.shared)) {
		left = append(left, fmt.Sprintf("the ID %s was also used in the session %s, so the transcripts and files under it stay until that session is erased or its run expires",
			id, v.shared[id]))
	}
	return left
}

func (v *survey) untracedForks() []string {
	traced, untraced := v.tracedSessions(), map[string]bool{}
	for _, link := range v.links() {
		untraced[link.Session] = forkSession.MatchString(link.Session) && !traced[link.Session] && !v.sessions[link.Session]
	}
	return sortedKeys(untraced)
}

// tenantsWith names the tenants that have a session of this short name.
func (v *survey) tenantsWith(session string) []string {
	tenants := map[string]bool{}
	for _, link := range v.links() {
		if tenant, short := contract.SplitTenant(link.Session); tenant != "" && short == session {
			tenants[string(tenant)] = true
		}
	}
	return sortedKeys(tenants)
}

// sortedKeys gives the members of a set, and never nil.
func sortedKeys(set map[string]bool) []string {
	keys := []string{}
	for key, present := range set {
		if present {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
