package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
)

// inspections are the dashboard's requests, by what they show.
var inspections = [][2]string{
	{"Overview", "/"},
	{"A page of jobs", "/scheduled?queue=orders0"},
	{"A filter that matches nothing", "/scheduled?queue=orders0&prefix=none"},
	{"Find a key", "/search?q=SN00000000000000007"},
}

func inspectionHead() []string {
	head := []string{"Jobs waiting; times in ms"}
	for _, i := range inspections {
		head = append(head, i[0])
	}
	return append(head, "Doctor")
}

// inspect times what an operator would ask of the jobs that are there.
func (b *bench) inspect() (cells []string) {
	c, _, err := (&workload.Task{Addr: b.redis.Addr()}).OpenDueq()
	check(err)
	defer c.Close()
	for _, i := range inspections {
		ms, _ := b.timePage(dashboardOf(c), i[1])
		cells = append(cells, figure(ms))
	}
	return append(cells, figure(medianMillis(func() {
		_, err := c.Diagnose(b.ctx)
		check(err)
	})))
}

func dashboardOf(c *jobs.Client) http.Handler {
	dashboard, err := web.New(c, web.Config{BehindLogin: true})
	check(err)
	return dashboard
}

func (b *bench) timePage(dashboard http.Handler, address string) (ms float64, size int) {
	ms = medianMillis(func() {
		page := httptest.NewRecorder()
		dashboard.ServeHTTP(page, httptest.NewRequestWithContext(b.ctx, http.MethodGet, "http://localhost"+address, nil))
		if page.Code != http.StatusOK {
			check(fmt.Errorf("%s answers %d", address, page.Code))
		}
		size = page.Body.Len()
	})
	return ms, size
}

func medianMillis(do func()) float64 {
	var ms []float64
	for range 3 {
		start := time.Now()
		do()
		ms = append(ms, time.Since(start).Seconds()*1000)
	}
	return median(ms)
}
