package jobs_test

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func ExampleKind_SetCron() {
	c, closeAll := connect()
	defer closeAll()
	report := jobs.Define[struct{}]("report")

	// Every replica can do this at start-up.
	cron := jobs.Cron{Name: "nightly", Spec: "30 3 * * *", Zone: "Europe/Berlin"}
	info := must(report.SetCron(context.Background(), c, cron, struct{}{}))
	fmt.Println(info.Next[0].Format("15:04"), info.Next[0].Location())
	// Output: 03:30 Europe/Berlin
}

func ExampleClient_SetRate() {
	c, closeAll := connect()
	defer closeAll()
	ctx := context.Background()

	if err := c.SetRate(ctx, "sms", jobs.Rate{Starts: 100, Per: time.Second}); err != nil {
		panic(err)
	}
	fmt.Println(must(admin.New(c).Queue(ctx, "sms")).Rate)
	// Output: 100/s
}

func ExampleClient_Find() {
	c, closeAll := connect()
	defer closeAll()
	ctx := context.Background()

	must(CloseOrder.ScheduleIn(ctx, c, 0, Order{ID: "1042"}, jobs.Key("1042")))
	if err := c.Pause(ctx, CloseOrder.Queue()); err != nil {
		panic(err)
	}
	for _, j := range must(c.Find(ctx, "1042")).Jobs {
		fmt.Printf("%s is %s: %s\n", j.Kind, j.State, j.Why)
	}
	// Output: order.close is ready: due, but the queue is paused: run `dueq queue resume orders`
}
