//go:build unix

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/orchard/orchard/internal/runs/live"
)

// sent is a server-sent event.
type sent struct {
	live.Event
	data string
}

// events reads one connection to a run's stream, until it ends or breaks.
func (c apiClient) events(ctx context.Context, run, after string) iter.Seq[sent] {
	return func(yield func(sent) bool) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"/v1/runs/"+run+"/events", nil)
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Last-Event-ID", after)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "text/event-stream" {
			c.t.Errorf("the stream of %s after %q has the status %d", run, after, response.StatusCode)
			return
		}
		fields := map[string]string{}
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if name, value, ok := strings.Cut(lines.Text(), ": "); ok {
				fields[name] = value
				continue
			}
			if e := (sent{data: fields["data"]}); e.data != "" {
				if err := json.Unmarshal([]byte(e.data), &e.Event); err != nil || e.ID != fields["id"] || e.Kind != fields["event"] {
					c.t.Errorf("a malformed event: %v, %v", fields, err)
				}
				if !yield(e) {
					return
				}
			}
			clear(fields)
		}
	}
}

// follower is a client as docs/streams.md describes it.
type follower struct {
	mu       sync.Mutex
	recorded []sent
	texts    map[int]string // of each model call
	all      strings.Builder
}

// follow rejoins, at each server in turn, until it has the result. With cut set it also hangs up after each recorded event.
func follow(servers []apiClient, run, after string, cut bool) *follower {
	f := &follower{texts: map[int]string{}}
	t := servers[0].t
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		for turn := 0; t.Context().Err() == nil && !t.Failed(); turn++ {
			for e := range servers[turn%len(servers)].events(t.Context(), run, after) {
				f.take(e)
				if e.Kind == live.Result {
					return
				}
				if e.ID == "" {
					continue
				}
				if after = e.ID; cut {
					break
				}
			}
			time.Sleep(time.Millisecond)
		}
	})
	return f
}

func (f *follower) take(e sent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fmt.Fprintln(&f.all, e.data)
	if e.ID != "" {
		f.recorded = append(f.recorded, e)
	}
	switch {
	case e.Kind == live.Text:
		f.texts[e.Step] += e.Text
	case e.Kind == live.Model && e.Outcome == live.OK:
		f.texts[e.Step] = e.Text
	case e.Kind == live.Model, e.Kind == live.Replaced:
		delete(f.texts, e.Step)
	}
}

// text is all that the client would show of the model's replies.
func (f *follower) text() (shown string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, text := range f.texts {
		shown += text
	}
	return shown
}

// having gives the recorded events of a kind, with an outcome unless that is empty.
func (f *follower) having(kind, outcome string) (events []sent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.recorded {
		if e.Kind == kind && (outcome == "" || e.Outcome == outcome) {
			events = append(events, e)
		}
	}
	return events
}

func (f *follower) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.all.String()
}

// await gives the events of a kind once there are count of them.
func (f *follower) await(c apiClient, count int, kind, outcome string) []sent {
	c.t.Helper()
	for deadline := time.Now().Add(patience); len(f.having(kind, outcome)) < count; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) || c.t.Failed() {
			c.t.Fatalf("waited in vain for %d of %s %s in:\n%s", count, kind, outcome, f)
		}
	}
	return f.having(kind, outcome)
}

// toEnd gives every recorded event, as it was sent.
func (f *follower) toEnd(c apiClient) (lines []string) {
	c.t.Helper()
	f.await(c, 1, live.Result, "")
	for _, e := range f.recorded {
		lines = append(lines, e.data)
	}
	return lines
}
