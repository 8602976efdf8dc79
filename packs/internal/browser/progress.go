package browser

import (
	"context"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
)

const (
	pollEvery = 20 * time.Millisecond
	// loadGrace is how long a parsed page's images and frames are waited for.
	loadGrace = 5 * time.Second
	// startGrace is how long a navigation that the page asked for has to begin. Some never do.
	startGrace = 2 * time.Second
)

// progress follows the loading of the tab's top frame.
type progress struct {
	mu            sync.Mutex
	loading       bool
	asked, parsed time.Time
	request       network.RequestID
	url, failure  string // of that request, after its redirects
}

func (p *progress) note(top cdp.FrameID, event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *page.EventFrameRequestedNavigation:
		if e.FrameID == top && e.Disposition == "currentTab" {
			p.asked = time.Now()
		}
	case *page.EventFrameStartedLoading:
		if e.FrameID == top {
			p.loading, p.asked, p.parsed = true, time.Time{}, time.Time{}
		}
	case *page.EventDomContentEventFired:
		p.parsed = time.Now()
	case *page.EventFrameStoppedLoading:
		p.loading = p.loading && e.FrameID != top
	case *network.EventRequestWillBeSent:
		if e.FrameID == top && e.Type == network.ResourceTypeDocument {
			p.request, p.url, p.failure, p.parsed = e.RequestID, e.Request.URL, "", time.Time{}
		}
	case *network.EventLoadingFailed:
		if e.RequestID == p.request && !e.Canceled {
			p.failure = e.ErrorText
		}
	}
}

// last gives the URL of the last page that was requested, and Chromium's error if it failed.
func (p *progress) last() (url, failure string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.url, p.failure
}

func (p *progress) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.asked) < startGrace || p.loading && (p.parsed.IsZero() || time.Since(p.parsed) < loadGrace)
}

func (p *progress) wait(ctx context.Context) error {
	for p.busy() {
		if err := pause(ctx); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollEvery):
		return nil
	}
}
