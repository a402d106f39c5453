package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

var digestKind = jobs.Define[[]int]("digest.send", jobs.Queue("digests"))

func handleDigests(r *jobs.Registry, log *journal) {
	digestKind.Handle(r, func(ctx context.Context, j *jobs.Job[[]int]) error {
		key, _ := strconv.Atoi(j.Key)
		got := line{event: "digest", job: key, time: j.FirstDue, word: strings.ReplaceAll(strings.Trim(fmt.Sprint(j.Args), "[]"), " ", ",")}
		log.write(got)
		if !sleep(ctx, rand.N(200*time.Millisecond)) || j.Attempt == 1 && rand.IntN(4) == 0 {
			return jobs.RetryAfter(retryDelay, errPlanned)
		}
		got.event = "digested"
		log.write(got)
		return nil
	})
}

// gather makes one call after another for a few keys, for about span. Each call has the next number as its item.
func (p *producer) gather(ctx context.Context, span time.Duration) {
	var callers sync.WaitGroup
	defer callers.Wait()
	for key, debounce := range []jobs.Option{jobs.Debounce(0, 0), jobs.Debounce(50*time.Millisecond, 300*time.Millisecond)} {
		callers.Go(func() {
			for item, end := 1, time.Now().Add(span); time.Now().Before(end) && sleep(ctx, rand.N(80*time.Millisecond)); item++ {
				if _, err := digestKind.Schedule(ctx, p.client, []int{item}, jobs.Key(strconv.Itoa(key)), debounce, jobs.Gather()); err == nil {
					p.log.write(line{event: "item", job: key, number: item})
				}
			}
		})
	}
}
