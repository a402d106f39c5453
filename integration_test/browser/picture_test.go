package browser

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
)

var picture = flag.String("picture", "", "save the overview of a busy shop in this PNG `file`; takes an hour")

func TestPicture(t *testing.T) {
	if *picture == "" {
		t.Skip("give -picture FILE")
	}
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	s.spread("orders", "order.close", 100000, 4210, 30*time.Minute)
	s.spread("orders", "order.confirm", 200000, 44000, 7*24*time.Hour)
	s.spread("emails", "review.ask", 200000, 12640, 3*24*time.Hour)
	s.spread("payments", "payment.capture", 200000, 1930, 20*time.Hour)
	s.spread("payments", "refund.issue", 190000, 3, 0)
	s.spread("reports", "report.send", 1, 6, 20*time.Hour)
	s.must(s.c.SetRate(t.Context(), "emails", jobs.Rate{Starts: 100, Per: time.Second}))
	s.must(s.c.SetConcurrency(t.Context(), "payments", 8))
	s.work("orders", "emails", "payments", "reports", "webhooks")
	s.background(func(ctx context.Context) {
		for n, tick := 0, time.Tick(100*time.Millisecond); ctx.Err() == nil; n++ {
			<-tick
			rush := 1 + 0.25*math.Sin(float64(n)/2200) + 0.9*math.Exp(-math.Pow(float64(n-22000)/3000, 2))
			first := 300000 + 100*n
			s.spread("orders", "order.close", first, int(3*rush+rand.Float64()), time.Second)
			s.spread("emails", "receipt.send", first, rand.N(3), time.Second)
			s.spread("payments", "payment.capture", first, rand.N(2), time.Second)
			s.spread("webhooks", "webhook.deliver", first, rand.N(2), time.Second)
		}
	})
	time.Sleep(time.Hour) // the charts show real time
	b := openTab(t, s.base)
	b.look(1280, 720, "light")
	b.visit("")
	b.await(shows("Live") + "&&" + shows("shop-1-"))
	b.shoot(*picture)
}
