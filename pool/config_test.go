package pool

import (
	"context"
	"fmt"
	"testing"

	"github.com/dueq-go/dueq/internal/record"
)

// BenchmarkStart does what a worker does for its queues before it calls Redis.
// The time for each queue stays the same as their number grows.
func BenchmarkStart(b *testing.B) {
	handle := func(context.Context, *rawJob) error { return nil }
	for _, queues := range []int{500, 5000} {
		b.Run(fmt.Sprint(queues), func(b *testing.B) {
			for b.Loop() {
				var t table
				cfg := Config{QueueConcurrency: map[string]int{}}
				for i := range queues {
					name := fmt.Sprint("tenant-", i)
					t.Add(route{Queue: name, Kind: "mail", Handle: handle}, nil)
					t.Add(route{Queue: name, Kind: "*", Pattern: true, BatchSize: 5, Handle: handle}, nil)
					cfg.QueueConcurrency[name] = 10
				}
				if err := cfg.complete(&t, record.Limits{Name: 200}); err != nil {
					b.Fatal(err)
				}
				for _, name := range cfg.Queues {
					t.Router(name, cfg.policy()).Kinds()
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*queues), "ns/queue")
		})
	}
}
