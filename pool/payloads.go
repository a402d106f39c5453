package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// A load is the jobs of one claim whose payloads are stored outside their records. The
// payloads are read on a goroutine of their own, since on a slow link reading them can outlast a
// lease.
//
// A queue reads one load at a time, and claims nothing more meanwhile. So beyond the payloads of
// its running jobs, it keeps in memory at most store.MaxClaimBytes and one payload more.
type load struct {
	jobs  []*store.Delivery
	clock run.Clock
	lost  bool // the pool has lost one of the jobs, which means that it has lost its lease
	gone  map[record.Ticket]bool
	err   error
}

func (f *feeder) startLoading(ctx context.Context, jobs []*store.Delivery, clock run.Clock) {
	l := &load{jobs: jobs, clock: clock}
	f.claimed.loads = append(f.claimed.loads, l)
	f.workers.reserved += len(jobs)
	if len(f.claimed.loads) == 1 {
		f.readPayloads(ctx, l)
	}
}

func (f *feeder) readPayloads(ctx context.Context, l *load) {
	// The context of the call that claimed the jobs may end before their payloads are read.
	ctx = context.WithoutCancel(ctx)
	go func() {
		l.gone, l.err = f.member.LoadPayloads(ctx, l.jobs)
		f.claimed.loaded <- struct{}{}
	}()
}

// finishLoading starts the jobs of the first load, which has ended.
func (f *feeder) finishLoading(ctx context.Context) error {
	l := f.claimed.loads[0]
	f.claimed.loads, f.workers.reserved = f.claimed.loads[1:], f.workers.reserved-len(l.jobs)
	if len(f.claimed.loads) > 0 { // the next load comes from an exchange that overlapped the one that claimed l
		f.readPayloads(ctx, f.claimed.loads[0])
	}
	// A handler's timeout does not include the time spent loading its payload.
	clock, c := run.Clock{Redis: l.clock.Now(), Host: time.Now()}, &claim{feeder: f}
	for _, d := range l.jobs {
		if l.err != nil || l.lost || l.gone[d.Ticket] {
			f.claimed.finishUnstarted(run.Release(d, clock.Now()))
		} else {
			f.start(ctx, d, c, clock)
		}
	}
	return l.err
}
