package pages

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

const (
	// processingRead is how many of a queue's processing jobs are read, and processingShown how
	// many of them are shown for one worker, the longest running first.
	processingRead  = 1000
	processingShown = 5
)

type workersPage struct {
	*frame
	Workers []workerRow
	Paging  *paging
	// Stuck counts the jobs of workers whose lease is over.
	Stuck int
	// Recover is the address of the form that recovers the stuck jobs.
	Recover string
	Relays  []admin.Relay
}

// stuckJobs counts the jobs of workers whose lease is over. It also returns a digest that
// identifies those workers.
func stuckJobs(workers []admin.Worker) (n int, digest string) {
	who := sha256.New()
	for _, w := range workers {
		if w.Expired && w.Processing > 0 {
			n += w.Processing
			fmt.Fprintln(who, w.Queue, w.ID)
		}
	}
	return n, fmt.Sprintf("%.6x", who.Sum(nil))
}

func (s *site) recoverStuck(r *http.Request, was string) (string, error) {
	workers, err := s.admin.Workers(r.Context())
	if _, digest := stuckJobs(workers); err != nil || digest != was {
		return link("workers", "did", "workers-changed"), err
	}
	events, err := s.admin.Recover(r.Context(), false)
	return link("workers", "did", "recovered", "n", strconv.Itoa(len(events))), err
}

type workerRow struct {
	admin.Worker
	Held []jobs.Info
	More int
}

func (s *site) workers(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.NavEntry = "Workers", "workers"
	workers, err := s.admin.Workers(ctx)
	f.alertIfFailed(err)
	n, digest := stuckJobs(workers)
	p := workersPage{frame: f, Stuck: n, Recover: link("recover", "was", digest)}
	p.Relays, err = s.admin.Relays(ctx)
	f.alertIfFailed(err)
	p.Relays = p.Relays[:min(len(p.Relays), rowsShown)]
	workers, p.Paging = pageOf(r, "workers", workers)
	processing := map[string][]jobs.Info{}
	for _, w := range workers {
		if _, read := processing[w.Queue]; !read && w.Processing > 0 {
			page, err := s.c.List(ctx, jobs.Filter{Queue: w.Queue, State: jobs.Processing}, "", processingRead)
			f.alertIfFailed(err)
			slices.SortStableFunc(page.Jobs, func(a, b jobs.Info) int { return a.Start.Compare(b.Start) })
			processing[w.Queue] = page.Jobs
		}
		row := workerRow{Worker: w}
		for _, j := range processing[w.Queue] {
			if j.Worker == w.ID && len(row.Held) < processingShown {
				row.Held = append(row.Held, j)
			}
		}
		row.More = max(w.Processing-len(row.Held), 0)
		p.Workers = append(p.Workers, row)
	}
	return p, nil
}
