package browser

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	installed "github.com/orchard/orchard/internal/tool/chromium"
	"github.com/orchard/orchard/internal/tool/egress"
)

const (
	launchDeadline = time.Minute
	calmDeadline   = 3 * time.Second
)

// session is one run's browser, with its one tab.
type session struct {
	profile  *profile
	proxy    *proxy
	chromium *chromium
	tab      *chromedp.Target
	progress progress
	volume   volume

	turn    chan struct{}   // held for a call
	life    context.Context // ends when the browser or its tab is lost
	end     context.CancelFunc
	closing sync.Once
}

func launch(ctx context.Context, guard egress.Guard, headless bool) (*session, error) {
	path, err := installed.Find()
	if err != nil {
		return nil, err
	}
	s := &session{turn: make(chan struct{}, 1), volume: volume{received: map[network.RequestID]int64{}}}
	s.life, s.end = context.WithCancel(context.Background())
	if s.profile, err = newProfile(); err == nil {
		s.proxy, err = startProxy(guard)
	}
	if err == nil {
		s.chromium, err = startChromium(path, s.profile.dir, s.proxy.address, headless)
	}
	if err == nil {
		err = s.connect(ctx)
	}
	if err == nil {
		return s, nil
	}
	err = errors.Join(err, s.Close())
	if s.chromium != nil && s.chromium.log.String() != "" {
		err = fmt.Errorf("%w; it last wrote: %s", err, &s.chromium.log)
	}
	return nil, fmt.Errorf("the browser %s did not start: %w", path, err)
}

func (s *session) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, launchDeadline, fmt.Errorf("it did not answer in %g s", launchDeadline.Seconds()))
	defer cancel()
	stop := context.AfterFunc(ctx, s.end)
	err := s.openTab()
	switch {
	case !stop():
		return context.Cause(ctx)
	case errors.Is(err, context.Canceled):
		return errors.New("it exited: " + installed.InstallHint)
	}
	return err
}

// openTab puts the tab in a browser context of its own. Only that learns the proxy's
// password, so Chromium's own services, which use other contexts, get nowhere.
func (s *session) openTab() error {
	root, _ := chromedp.NewContext(s.life) // s.end cancels it, and its child
	chromedp.FromContext(root).Allocator = s.chromium
	s.life, _ = chromedp.NewContext(root, chromedp.WithNewBrowserContext(), chromedp.WithLogf(func(string, ...any) {}))
	if err := chromedp.Do(s.life); err != nil {
		return err
	}
	c := chromedp.FromContext(s.life)
	s.tab = c.Target
	if err := chromedp.Listen(s.life, s.onTabEvent); err != nil {
		return err
	}
	if err := chromedp.ListenBrowser(s.life, func(event any) { s.onBrowserEvent(c, event) }); err != nil {
		return err
	}
	return chromedp.Do(s.life,
		send(c.Browser, target.SetDiscoverTargets, target.SetDiscoverTargetsParams{Discover: true}),
		send(c.Browser, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "deny", BrowserContextID: c.BrowserContextID}),
		send(s.tab, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true, Cancel: new(true)}),
		send(s.tab, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)}),
		chromedp.Navigate("http://"+loginHost),
		send(s.tab, fetch.Disable, cdp.Empty{}),
		chromedp.Navigate("about:blank"),
	)
}

// send is a command whose result is not needed.
func send[P, R any](to cdp.Session, command cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := cdp.Call(ctx, to, command, params)
		return err
	})
}

// answer reacts to an event without holding up the next. It fails only if what it answers is gone.
func (s *session) answer(action chromedp.Action[chromedp.Void]) {
	go func() { _, _ = action(s.life, s.tab) }()
}

func (s *session) onTabEvent(event any) {
	switch e := event.(type) {
	case *fetch.EventRequestPaused:
		s.answer(send(s.tab, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID}))
	case *fetch.EventAuthRequired: // only during the visit to loginHost
		login := &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: proxyUser, Password: s.proxy.password}
		s.answer(send(s.tab, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: login}))
	case *page.EventJavascriptDialogOpening:
		s.answer(send(s.tab, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true, PromptText: e.DefaultPrompt}))
	case *inspector.EventTargetCrashed, *inspector.EventDetached:
		s.end()
	default:
		s.progress.note(cdp.FrameID(s.tab.TargetID), event)
		if s.volume.note(event) {
			s.end()
			go func() { _ = s.Close() }() // between calls too, the page must stop growing
		}
	}
}

// loss says why life has ended.
func (s *session) loss() string {
	if s.volume.exceeded.Load() {
		return fmt.Sprintf("the page loaded a response of more than %d MiB", maxResponse>>20)
	}
	return "the page crashed or closed"
}

// onBrowserEvent closes popups: no tool can see them, and a dialog in one would stop its opener too.
func (s *session) onBrowserEvent(c *chromedp.Context, event any) {
	switch e := event.(type) {
	case *target.EventTargetCreated:
		if info := e.TargetInfo; info.Type == "page" && info.BrowserContextID == c.BrowserContextID && info.TargetID != s.tab.TargetID {
			s.answer(send(c.Browser, target.CloseTarget, target.CloseTargetParams{TargetID: info.TargetID}))
		}
	case *target.EventTargetDestroyed:
		if e.TargetID == s.tab.TargetID {
			s.end()
		}
	}
}

// calm stops the page after a call was given up, and closes the browser if the page still does not answer.
func (s *session) calm() {
	ctx, cancel := context.WithTimeout(s.life, calmDeadline)
	defer cancel()
	_, _ = chromedp.Steps(chromedp.Stop(), chromedp.Evaluate[chromedp.Void]("0"))(ctx, s.tab) // any answer is a sign of life
	if ctx.Err() != nil {
		_ = s.Close() // the caller reports the reset
	}
}

// Close may be called again, and during a call.
func (s *session) Close() (err error) {
	s.closing.Do(func() {
		s.end()
		if s.chromium != nil {
			s.chromium.stop()
		}
		if s.proxy != nil {
			err = s.proxy.Close()
		}
		if s.profile != nil {
			err = errors.Join(err, s.profile.Close())
		}
	})
	return err
}

// disconnected reports a broken pipe, which a call can notice a moment before life ends.
func (s *session) disconnected() bool {
	select {
	case <-chromedp.FromContext(s.life).Browser.LostConnection:
		return true
	default:
		return false
	}
}
