package pool_test

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// BenchmarkDrain moves and runs 100,000 due jobs at concurrency 50, on a server of its own.
func BenchmarkDrain(b *testing.B) {
	const n = 100_000
	server := testredis.Start(b)
	log, _ := logtest.NewNullLogger()
	c, err := jobs.Open(b.Context(), server.URL(), jobs.Config{Logger: log})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	entries := make([]jobs.Entry[order], n)
	for i := range entries {
		entries[i] = jobs.Entry[order]{Args: order{ID: strings.Repeat("x", 100-len(`{"ID":""}`))}, In: 100 * time.Millisecond}
	}

	var cpu float64
	for b.Loop() {
		b.StopTimer()
		receipts, err := closeOrder.ScheduleMany(b.Context(), c, entries)
		if err != nil {
			b.Fatal(err)
		}
		time.Sleep(time.Until(receipts[n-1].Due))
		ctx, stop := context.WithCancel(b.Context())
		var (
			r    jobs.Registry
			runs atomic.Int32
		)
		closeOrder.Handle(&r, func(context.Context, *jobs.Job[order]) error {
			if runs.Add(1) == n {
				stop()
			}
			return nil
		})
		cpu -= cpuSeconds(b, server)
		b.StartTimer()
		if err := pool.Run(ctx, c, &r, pool.Config{Concurrency: 50, WithMover: true}); err != nil {
			b.Fatal(err)
		}
		cpu += cpuSeconds(b, server)
	}
	b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "jobs/s")
	b.ReportMetric(cpu*1e6/float64(n*b.N), "redis-µs/job")
}

func cpuSeconds(b *testing.B, server *testredis.Server) float64 {
	b.Helper()
	info, _ := server.Do(b, "INFO", "cpu").([]byte)
	total := 0.0
	for _, line := range strings.Fields(string(info)) {
		if name, value, _ := strings.Cut(line, ":"); name == "used_cpu_sys" || name == "used_cpu_user" {
			seconds, _ := strconv.ParseFloat(value, 64)
			total += seconds
		}
	}
	return total
}
