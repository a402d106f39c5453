package browser

import (
	"flag"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
)

var shots = flag.String("shots", "", "save pictures of every page in this `directory`")

const markup = `<img id=planted src=x><b id="planted">'"` + "\u202egnp.exe"

// Every page fits a phone, follows dark mode, and shows a job's text as text.
func TestEveryPage(t *testing.T) {
	t.Parallel()
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	odd := jobs.Ref{Queue: "orders", Kind: "echo.error", Key: markup + "/" + strings.Repeat("W", 400)}
	s.schedule(jobs.Request{Ref: odd, Payload: []byte(markup + strings.Repeat("W", 400)), Settings: jobs.Settings{Headers: map[string]string{"trace": markup}}})
	s.schedule(jobs.Request{Ref: jobs.Ref{Queue: "orders", Kind: "label.print", Key: "1"}, In: time.Hour, Payload: []byte("\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x01")})
	s.spread("orders", "order.close", 48100, 6, time.Hour)
	s.spread("orders", "refund.issue", 48100, 4, 0)
	s.spread("orders", "report.build", 2027, 2, 0)
	s.spread("emails", "receipt.send", 48100, 60, 0)
	s.spread("<i id=planted>"+strings.Repeat("W", 40), "<i id=planted>", 48100, 1, time.Hour)
	s.must(s.c.Pause(t.Context(), "emails"))
	for name, spec := range map[string]string{"nightly-report": "30 3 * * *", "<b id=planted>": "@every 24h"} {
		_, err := s.c.SetCron(t.Context(), jobs.Cron{Name: name, Spec: spec, SkipOverlap: true}, jobs.Request{Ref: jobs.Ref{Queue: "orders", Kind: "report.build"}})
		s.must(err)
	}
	_, err := admin.New(s.c).PauseCron(admin.WithActor(t.Context(), markup), "orders", "<b id=planted>", true)
	s.must(err)
	for i, merchant := range []string{"acme", "acme", "acme", "bolt", "bolt", markup} {
		hook := order("emails", "webhook.deliver", 7000+i, 0)
		hook.Group, hook.Tags = merchant, []string{"campaign:7", markup}
		s.schedule(hook)
	}
	s.must(s.c.PauseGroup(t.Context(), "emails", "bolt"))
	s.schedule(order("orders", "order.fulfil", 48200, 0))
	s.work("orders", "emails")
	s.must(hidden.Open(s.c).Store.ReportRelay(t.Context(), "relay", store.RelayState{Source: "outbox:shop", ID: "shop-1-412-k2x9", Lag: 40 * time.Millisecond}))
	s.awaitQueue("orders", func(q admin.Queue) bool {
		return q.Dead == 5 && q.Processing == 2 && q.Totals[jobs.EventParked] == 1
	})

	b := openTab(t, s.base)
	for _, page := range []struct{ name, address, text string }{
		{"workers", "workers", "2 of 20"},
		{"scheduled", "scheduled", "48105"},
		{"retrying", "retrying", "Retrying"},
		{"errors", "errors", "the card has expired"},
		{"queue", "queue?queue=emails", "is paused until it is resumed"},
		{"tag", "tag?name=campaign:7", "0 of 6 jobs ended"},
		{"tag-odd", "tag?name=" + url.QueryEscape(markup), "0 of 6 jobs ended"},
		{"job-steps", "job?queue=orders&kind=order.fulfil&key=48200", "Waits for the signal shipped"},
		{"ready", "ready", "Next page"},
		{"processing", "processing", "report.build"},
		{"dead", "dead", `<img id=planted src=x>`},
		{"confirm", "delete-dead?queue=orders", "Delete 5 dead jobs?"},
		{"job", "job?queue=orders&kind=refund.issue&key=48100", "9007199254740993123"},
		{"job-binary", "job?queue=orders&kind=label.print&key=1", "89 50 4e 47"},
		{"job-odd", "job?queue=orders&kind=echo.error&key=" + url.QueryEscape(odd.Key), `\u202egnp.exe`},
		{"search", "search?q=48100", "the queue is paused"},
		{"search-odd", "search?q=" + url.QueryEscape(odd.Key), `<b id="planted">`},
		{"search-near", "search?q=4820", "these are similar"},
		{"activity", "activity", "Paused the recurring job"},
		{"cron", "cron", "30 3 * * *"},
		{"overview", "", "has no worker"},
	} {
		b.visit(page.address)
		b.check(shows(page.text))
		b.check(`!document.getElementById("planted") && !document.body.innerText.includes("\u202e")`)
		b.checkLooks(page.name)
	}
}

func (b *tab) checkLooks(name string) {
	b.t.Helper()
	const red = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4))`
	for _, look := range []struct {
		name, scheme, background string
		width                    int64
	}{{"phone", "light", red + " > 200", 360}, {"dark", "dark", red + " < 50", 900}, {"desktop", "light", red + " > 200", 1280}} {
		b.look(look.width, 600, look.scheme)
		b.check(look.background)
		b.check(`document.documentElement.scrollWidth <= document.documentElement.clientWidth /* ` + look.name + ` */`)
		if *shots != "" {
			b.shoot(filepath.Join(*shots, name+"-"+look.name+".png"))
		}
	}
}
