package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { containers.Main(m) }

// A tab is a browser of one test's own. The test fails if a page logs an error or
// asks for anything outside the dashboard.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func findBrowser(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if found, err := exec.LookPath(name); err == nil {
			return found
		}
	}
	testredis.Missing(t, "chromium")
	return ""
}

// openTab starts a browser. Console errors and addresses that hold one of the expected texts pass.
func openTab(t *testing.T, base string, expected ...string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findBrowser(t)), chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, expire := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, endTab := chromedp.NewContext(ctx)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		endTab()
		endBrowser()
		expire()
		watchers.Wait()
	})
	b := &tab{t, ctx, base}
	b.do()
	isExpected := func(text string) bool {
		return slices.ContainsFunc(expected, func(part string) bool { return strings.Contains(text, part) })
	}
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if (m.Type == "error" || m.Type == "warning" || m.Type == chromedp.ConsoleException) && !isExpected(m.Text+" at "+path.Base(m.URL)) {
				t.Errorf("the console has %s: %s (%s)", m.Type, m.Text, m.URL)
			}
		}
	})
	watchers.Go(func() {
		for r, err := range requests {
			if err != nil {
				return
			}
			if !strings.HasPrefix(r.Request.URL, strings.TrimSuffix(base, "/")) && !isExpected(r.Request.URL) {
				t.Errorf("a request left the dashboard: %s", r.Request.URL)
			}
		}
	})
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) visit(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + page))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// holds reports whether a JavaScript expression is true. While a page loads, none is.
func (b *tab) holds(expression string) bool {
	ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
	return err == nil && ok
}

func (b *tab) check(expression string) {
	b.t.Helper()
	if !b.holds(expression) {
		at, _ := chromedp.Run(b.ctx, chromedp.Location())
		b.t.Errorf("at %.150s, this is false: %s", at, expression)
	}
}

func (b *tab) await(expression string) {
	b.t.Helper()
	testredis.Eventually(b.t, expression, func() bool { return b.holds(expression) })
}

func shows(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }

// tabTo presses Tab until the focus is on something with that label, text or name.
func (b *tab) tabTo(label string) {
	b.t.Helper()
	for range 80 {
		b.press("\t")
		if b.holds(fmt.Sprintf("(e => [e.ariaLabel, e.innerText, e.name])(document.activeElement).includes(%q)", label)) {
			b.check(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %q", label)
}

// look sets the window's size, and "light" or "dark".
func (b *tab) look(width, height int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) shoot(path string) {
	b.t.Helper()
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(path, picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
