package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/time/rate"

	"github.com/orchard/orchard/internal/service"
)

// The limits that Options can change.
const (
	DefaultRate            = 1000
	DefaultStreams         = 10_000
	DefaultStreamsPerToken = 2000
)

const (
	maxBodyBytes   = 32 << 20
	maxHeaderBytes = 64 << 10
	burstSeconds   = 2 // a token may use this many seconds of its rate at once

	maxWait        = 5 * time.Minute
	workPatience   = time.Minute // for Temporal and the store, in a request that is no stream
	headerPatience = 10 * time.Second
	readPatience   = time.Minute
	writePatience  = 30 * time.Second // for each piece of an answer
	idlePatience   = 2 * time.Minute
	drainPatience  = 10 * time.Second

	recheckEvery = 5 * time.Second
)

// limits counts what each token uses of this process.
type limits struct {
	rate, streams, streamsPerToken int

	mu     sync.Mutex
	tokens map[tokenKey]*usage
	open   int
	swept  time.Time
}

type usage struct {
	requests *rate.Limiter
	open     int
}

func newLimits(o Options) *limits {
	return &limits{
		rate:            cmp.Or(o.Rate, DefaultRate),
		streams:         cmp.Or(o.Streams, DefaultStreams),
		streamsPerToken: cmp.Or(o.StreamsPerToken, DefaultStreamsPerToken),
		tokens:          map[tokenKey]*usage{},
	}
}

// usageOf needs the lock. Now and then it forgets the tokens that are as good as new.
func (l *limits) usageOf(token tokenKey) *usage {
	if time.Since(l.swept) > time.Minute {
		l.swept = time.Now()
		maps.DeleteFunc(l.tokens, func(_ tokenKey, u *usage) bool {
			return u.open == 0 && u.requests.Tokens() >= float64(u.requests.Burst())
		})
	}
	if l.tokens[token] == nil {
		l.tokens[token] = &usage{requests: rate.NewLimiter(rate.Limit(l.rate), burstSeconds*l.rate)}
	}
	return l.tokens[token]
}

func (l *limits) takeRequest(token tokenKey) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.usageOf(token).requests.Allow() {
		return huma.Error429TooManyRequests(fmt.Sprintf("a token may make %d requests a second", l.rate))
	}
	return nil
}

func (l *limits) takeStream(token tokenKey) (giveBack func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.usageOf(token)
	switch {
	case u.open >= l.streamsPerToken:
		return nil, huma.Error429TooManyRequests(fmt.Sprintf("a token may have %d streams and waits open", l.streamsPerToken))
	case l.open >= l.streams:
		return nil, huma.Error429TooManyRequests(fmt.Sprintf("this server may have %d streams and waits open", l.streams))
	}
	u.open++
	l.open++
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		u.open--
		l.open--
	}), nil
}

var errStopping = huma.Error503ServiceUnavailable("this server is shutting down")

// openStream takes a place for a request that stays open. The place is free again after release, or when the request ends.
// The stream's context also ends when the server shuts down or the token is revoked, and context.Cause tells which.
func (s *server) openStream(request context.Context) (stream context.Context, release func(), err error) {
	g := guestOf(request)
	giveBack, err := s.limits.takeStream(g.token)
	if err != nil {
		return nil, nil, err
	}
	stream, end := context.WithCancelCause(request)
	go func() {
		defer giveBack()
		end(s.watchStream(stream, g.caller))
	}()
	return stream, func() { end(nil); giveBack() }, nil
}

// watchStream waits until a stream has ended or must end, and gives the reason.
func (s *server) watchStream(stream context.Context, caller *service.Caller) error {
	ticker := time.NewTicker(recheckEvery)
	defer ticker.Stop()
	for {
		select {
		case <-stream.Done():
			return nil
		case <-s.stopping.Done():
			return errStopping
		case <-ticker.C:
			// A store that is away for a moment has revoked nothing.
			if err := caller.Recheck(stream); service.KindOf(err) == service.Unauthorized {
				return err
			}
		}
	}
}
