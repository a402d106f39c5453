package browser

import (
	"fmt"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// A point is a place in the window.
type point struct{ X, Y float64 }

// control is the JavaScript for the first link or button in the page's main part with that label or text.
func control(label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("main :is(a, button, summary)")].find((e) => [e.ariaLabel, e.innerText].includes(%q))`, label)
}

// aim moves the pointer onto a control, once that takes clicks.
func (b *tab) aim(label string) point {
	b.t.Helper()
	b.await(`((e) => e && getComputedStyle(e).pointerEvents !== "none")(` + control(label) + `)`)
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[point](`((e) => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return {X: box.x + box.width / 2, Y: box.y + box.height / 2};
	})(`+control(label)+`)`))
	if err != nil {
		b.t.Fatal(err)
	}
	b.mouse(input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMouseMoved, X: at.X, Y: at.Y})
	return at
}

func (b *tab) mouse(event input.DispatchMouseEventParams) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, event); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) clickAt(at point, nth int64) {
	b.t.Helper()
	for _, event := range []input.DispatchMouseEventParams{{Type: input.DispatchMouseEventTypeMousePressed}, {Type: input.DispatchMouseEventTypeMouseReleased}} {
		event.X, event.Y, event.Button, event.ClickCount = at.X, at.Y, input.MouseButtonLeft, nth
		b.mouse(event)
	}
}

func (b *tab) click(label string) {
	b.t.Helper()
	b.clickAt(b.aim(label), 1)
}

// doubleClick clicks twice in one place, whatever is there by the second time.
func (b *tab) doubleClick(label string, gap time.Duration) {
	b.t.Helper()
	at := b.aim(label)
	b.clickAt(at, 1)
	time.Sleep(gap) // the person's pace is what is tested
	b.clickAt(at, 2)
}
