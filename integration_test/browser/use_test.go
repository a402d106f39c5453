package browser

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs/web"
)

func TestRefresh(t *testing.T) {
	t.Parallel()
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	s.spread("orders", "order.close", 1, 30, 0)
	b := openTab(t, s.base)
	b.visit("")
	b.check(shows("No mover leads") + "&&" + shows("Queue orders has no worker"))

	// A row comes above the one with the focus, the banners go, and the chart rises.
	b.tabTo("Pause orders")
	s.work("emails", "orders")
	b.await(shows("All jobs are on time") + "&&" + shows("emails") + `&& !document.querySelector("#alerts p")`)
	b.check(`document.activeElement.ariaLabel === "Pause orders"`)
	b.await(shows("30 done") + `&& document.querySelector(".chart path.calm").getBBox().height > 30`)

	b.visit("scheduled?queue=orders")
	b.tabTo("prefix")
	b.press("a/b")
	s.schedule(order("orders", "order.close", 7001, time.Hour))
	b.await(shows("7001"))
	b.check(`document.activeElement.name === "prefix" && document.activeElement.value === "a/b"`)

	b.check(`!getSelection().selectAllChildren(document.querySelector("tbody time"))`)
	b.check(`window.selected = getSelection().toString()`)
	s.schedule(order("orders", "order.close", 7002, time.Minute))
	b.await(shows("Held"))
	b.check(`getSelection().toString() === window.selected`)
	b.check(`!getSelection().removeAllRanges()`)
	b.await(shows("7002"))
}

func TestStaleData(t *testing.T) {
	t.Parallel()
	redis := testredis.Start(t)
	s := openShop(t, redis.URL(), web.Config{BehindLogin: true})
	s.schedule(order("orders", "order.close", 7001, time.Hour))
	b := openTab(t, s.base, "status of 503", "net::ERR_")
	b.visit("")
	redis.Freeze()
	b.await(shows("Redis is away") + "&&" + shows("Not updated since") + "&&" + shows("orders"))
	b.checkLooks("stale")
	redis.Thaw()
	b.await("!" + shows("Redis is away") + "&& !" + shows("Not updated since"))
	s.server.Close()
	b.await(shows("the server does not answer"))
}

func TestKeyboardAlone(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-this-test-only"
	s := openShop(t, testredis.URL(t), web.Config{Token: token})
	s.schedule(order("orders", "order.close", 7001, time.Hour))
	b := openTab(t, s.base, "status of 401")

	b.visit("scheduled?queue=orders")
	b.await(`document.activeElement.name === "token"`)
	b.press("wrong\r")
	b.await(shows("That is not the token") + `&& document.activeElement.name === "token"`)
	b.checkLooks("login")
	b.press(token + "\r")
	b.await(shows("7001") + `&& location.search === "?queue=orders"`)

	b.checkLooks("signed-in")
	b.press("\t")
	b.check(`document.activeElement.innerText === "Skip to content" && document.activeElement.offsetWidth > 50`)
	b.press("\r")
	b.await(`document.activeElement.id === "main"`)

	// As one event: KeyEvent types the character even if the page has prevented it.
	slash := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, slash); err != nil {
		t.Fatal(err)
	}
	b.press("7001\r")
	b.await(shows("What became of 7001"))
	b.tabTo("7001")
	b.press("\r")
	b.await(shows("Run now"))
	b.tabTo("when")
	b.press("3d\r")
	b.await(shows("The job is rescheduled") + "&&" + shows("in 3d") + `&& !location.search.includes("did=")`)
	b.tabTo("Cancel the job…")
	b.press("\r")
	b.tabTo("Yes, remove it")
	b.press("\r")
	b.await(shows("The job was cancelled"))

	b.tabTo("Sign out")
	b.press("\r")
	b.await(shows("Sign in to dueq"))
}

func TestWithoutScript(t *testing.T) {
	t.Parallel()
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	s.spread("orders", "refund.issue", 1, 3, 0)
	s.work("orders")
	s.awaitQueue("orders", func(q admin.Queue) bool { return q.Dead == 3 })
	b := openTab(t, s.base)
	if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.Navigate(s.server.URL + prefix)) // without its slash
	b.check(shows("Throughput"))
	for _, step := range [][2]string{
		{"Pause orders", "Paused queue"},
		{"3 dead in orders", "the card has expired"},
		{"Retry all…", "Retry 3 dead jobs?"},
		{"Retry 3 dead jobs", "Retried 3 jobs"},
	} {
		b.tabTo(step[0])
		b.press("\r")
		b.await(shows(step[1]))
	}
	s.awaitQueue("orders", func(q admin.Queue) bool { return q.Paused && q.Ready == 3 })
}

func TestManyDeadJobsGoByThemselves(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	s.spread("orders", "refund.issue", 1, 10500, 0) // more than one step
	s.work("orders")
	s.awaitQueue("orders", func(q admin.Queue) bool { return q.Dead == 10500 })
	b := openTab(t, s.base)
	b.visit("delete-dead?queue=orders")
	b.tabTo("Delete 10,500 dead jobs")
	b.press("\r")
	b.await(shows("Deleted 10,500 jobs in") + "&&" + shows("No dead jobs"))
}
