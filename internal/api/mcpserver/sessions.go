package mcpserver

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	maxSessions         = 2000
	maxSessionsPerToken = 200
	// sessionIdle is long, since an editor keeps its session all day and may call rarely.
	sessionIdle = 24 * time.Hour
)

// session is the part of an mcp.ServerSession that is needed to bound their number.
type session interface {
	ID() string
	Wait() error
	Close() error
}

// sessions makes room for a new session by closing an old one, because most clients leave without ending theirs.
type sessions struct {
	most, mostPerToken int

	mu      sync.Mutex
	byToken map[string]map[string]*keptSession // and then by ID
	count   int
	clock   int // counts uses
}

type keptSession struct {
	session
	token    string
	requests int // open now
	lastUse  int
}

func newSessions(most, mostPerToken int) *sessions {
	return &sessions{most: most, mostPerToken: mostPerToken, byToken: map[string]map[string]*keptSession{}}
}

func (s *sessions) add(added session, token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.byToken[token]) >= s.mostPerToken:
		s.evict(s.byToken[token])
	case s.count >= s.most: // The token that has the most pays, so that none can crowd the others out.
		s.evict(slices.MaxFunc(slices.Collect(maps.Values(s.byToken)), func(a, b map[string]*keptSession) int { return len(a) - len(b) }))
	}
	if s.byToken[token] == nil {
		s.byToken[token] = map[string]*keptSession{}
	}
	s.clock++
	s.count++
	kept := &keptSession{session: added, token: token, lastUse: s.clock}
	s.byToken[token][added.ID()] = kept
	go func() {
		_ = added.Wait() // However it has ended, its place is free.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.forget(kept)
	}()
}

// evict needs the lock. It closes the session with the fewest open requests, and of those the longest unused.
func (s *sessions) evict(among map[string]*keptSession) {
	oldest := slices.MinFunc(slices.Collect(maps.Values(among)), func(a, b *keptSession) int {
		return cmp.Or(a.requests-b.requests, a.lastUse-b.lastUse)
	})
	s.forget(oldest)
	go func() { _ = oldest.Close() }() // That waits for its calls, which count as streams meanwhile.
}

// forget needs the lock.
func (s *sessions) forget(kept *keptSession) {
	own := s.byToken[kept.token]
	if own[kept.ID()] == nil {
		return
	}
	s.count--
	delete(own, kept.ID())
	if len(own) == 0 {
		delete(s.byToken, kept.token)
	}
}

// use notes a request, until done. The SDK refuses one for a session that is unknown, or another token's.
func (s *sessions) use(id, token string) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.byToken[token][id]
	if kept == nil {
		return func() {}
	}
	kept.requests++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clock++
		kept.requests--
		kept.lastUse = s.clock
	}
}
