package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// dashboardPages are all the pages, for a scene whose first queue has the job "0" and the tag "sale".
var dashboardPages = [][2]string{
	{"Overview", "/"},
	{"A queue", "/queue?queue=orders0"},
	{"Scheduled", "/scheduled?queue=orders0"},
	{"Ready", "/ready?queue=orders0"},
	{"Ready, filtered", "/ready?queue=orders0&prefix=none"},
	{"Processing", "/processing?queue=orders0"},
	{"Dead", "/dead?queue=orders0"},
	{"Errors", "/errors?queue=orders0"},
	{"A job", "/job?queue=orders0&kind=k&key=0"},
	{"Search", "/search?q=nowhere"},
	{"Workers", "/workers"},
	{"Cron", "/cron"},
	{"A tag", "/tag?name=sale"},
}

// measurePages times every page of the dashboard with very many queues, recurring jobs or groups.
func (b *bench) measurePages() {
	rows := [][]string{{"Page; ms and KB"}, {"Overview, when nobody has been watching"}}
	for _, page := range dashboardPages {
		rows = append(rows, []string{page[0]})
	}
	for _, size := range []struct {
		name                  string
		queues, crons, groups int
	}{{"queues", b.jobs / 20, 0, 0}, {"recurring jobs", 1, b.jobs / 2, 0}, {"groups", 1, 0, b.jobs}} {
		progress("pages: many %s", size.name)
		rows[0] = append(rows[0], figure(float64(max(size.queues, size.crons, size.groups)))+" "+size.name)
		for i, cell := range b.timePages(size.queues, size.crons, size.groups) {
			rows[i+1] = append(rows[i+1], cell)
		}
	}
	printTable(rows)
}

// timePages gives each queue a worker, a job that has run and one for tomorrow. Each group has a job that its rate holds back.
func (b *bench) timePages(queues, crons, groups int) (cells []string) {
	s := b.newScene(queues)
	defer s.end()
	first := s.kinds[0].Queue()
	check(s.client.SetGroupLimits(s.ctx, first, "", jobs.GroupLimits{Rate: jobs.Rate{Starts: 1, Per: time.Hour}}))
	times(max(queues, crons, groups), func(i int) error {
		now := jobs.Request{Ref: jobs.Ref{Queue: s.kinds[i%queues].Queue(), Kind: "k"}}
		later := now
		later.Key, later.Tags = fmt.Sprint(i), []string{"sale"}
		switch {
		case crons > 0:
			_, err := s.client.SetCron(s.ctx, jobs.Cron{Name: fmt.Sprint("tenant", i), Spec: "@yearly"}, now)
			return err
		case groups > 0:
			now.Group, later.Group = later.Key, later.Key
		default:
			later.In = 24 * time.Hour
		}
		_, err := s.client.Schedule(s.ctx, now, later)
		return err
	})
	var (
		r   jobs.Registry
		ran atomic.Int64
	)
	for _, kind := range s.kinds {
		r.HandleMatch("*", func(_ context.Context, j *jobs.Job[[]byte]) error {
			if ran.Add(1)%10 == 0 {
				return jobs.Permanent(errors.New("order " + j.Key + ": the gateway answered 402"))
			}
			return nil
		}, jobs.Queue(kind.Queue()))
	}
	s.startMover()
	s.startPool(&r, 10)
	s.until(func() bool { return crons > 0 || int(ran.Load()) >= max(queues, groups) })
	time.Sleep(3 * time.Second)
	measure := func(dashboard http.Handler, address string) {
		ms, size := b.timePage(dashboard, address)
		cells = append(cells, figure(ms)+"; "+figure(float64(size)/1000))
	}
	measure(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { dashboardOf(s.client).ServeHTTP(w, r) }), "/")
	watched := dashboardOf(s.client)
	for _, page := range dashboardPages {
		measure(watched, page[1])
	}
	return cells
}
