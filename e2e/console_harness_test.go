//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// sharedChromium is started by the first test that needs it, and ended after the last that holds it.
var sharedChromium struct {
	sync.Mutex
	ctx   context.Context
	users int
	stop  func()
}

func holdChromium(t *testing.T) context.Context {
	t.Helper()
	chromium := need(t, "chromium", "install Chromium")
	shared := &sharedChromium
	shared.Lock()
	defer shared.Unlock()
	if shared.users == 0 {
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), chromiumOptions(chromium)...)
		ctx, stopBrowser := chromedp.NewContext(allocator)
		shared.ctx, shared.stop = ctx, func() { stopBrowser(); stopAllocator() }
		if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
			shared.stop()
			t.Fatal(err)
		}
	}
	shared.users++
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		if shared.users--; shared.users == 0 {
			shared.stop()
		}
	})
	return shared.ctx
}

// newConsoleTab gives an empty tab with cookies of its own, for the console of a server.
func newConsoleTab(t *testing.T, serverURL string) tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(holdChromium(t), chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	return tab{t, ctx, serverURL + "/console"}
}

// openConsole signs in with a token, and gives a tab that shows the inbox.
func openConsole(t *testing.T, serverURL, token string) tab {
	t.Helper()
	b := newConsoleTab(t, serverURL)
	b.open("/")
	b.signIn(token)
	return b
}

func (b tab) signIn(token string) {
	b.t.Helper()
	b.set("Token", token)
	b.click("Sign in")
	b.shows(pageText, "Sign out")
}

// open loads a page of the console, such as /runs.
func (b tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

// set puts a text into the first visible control whose label begins so, in any case.
func (b tab) set(label, text string) {
	b.t.Helper()
	b.shows(fmt.Sprintf(`(() => {
		const control = [...document.querySelectorAll("label")].find(e =>
			e.control?.checkVisibility() && e.textContent.trim().toLowerCase().startsWith(%q.toLowerCase()))?.control
		if (control) control.value = %q
		return control ? "control is set" : document.body.innerText
	})()`, label, text), "control is set")
}

// photograph checks that the page fits a desk and a phone. If ORCH_TEST_SCREENS names a folder, it
// saves a picture there for each of those in each theme.
func (b tab) photograph(name string) {
	b.t.Helper()
	folder := os.Getenv("ORCH_TEST_SCREENS")
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 900))
		b.shows(`document.readyState + ", too wide by " + Math.max(document.documentElement.scrollWidth - innerWidth, 0) + " px"`, "complete, too wide by 0 px")
		if folder == "" {
			continue
		}
		for _, theme := range []string{"dark", "light"} {
			b.savePicture(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), theme)
		}
	}
}

func (b tab) savePicture(path, theme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	must(b.t, err)
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(path, picture, 0o644))
}
