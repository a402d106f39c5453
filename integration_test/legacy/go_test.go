package legacy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/handlers"
	"github.com/dueq-go/dueq/mover/relay"
	"github.com/dueq-go/dueq/pool"
)

// A goShop takes over a PHP shop's queue in this process.
type goShop struct {
	*phpShop
	registry jobs.Registry

	mu    sync.Mutex
	noted []string
}

func (s *goShop) note(payload string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noted = append(s.noted, payload)
}

func (s *goShop) handleClass() {
	type args struct {
		Note string `json:"note"`
	}
	jobs.Define[args](`app\job\CloseOrder`, jobs.Queue(s.queue)).Handle(&s.registry, func(_ context.Context, j *jobs.Job[args]) error {
		s.note(fmt.Sprintf(`{"order_id":%s,"note":%q}`, j.Key, j.Args.Note))
		return nil
	})
}

func (s *goShop) handleText() {
	jobs.Define[[]byte](s.set, jobs.Queue(s.queue)).Handle(&s.registry, func(_ context.Context, j *jobs.Job[[]byte]) error {
		s.note(string(j.Args))
		return nil
	})
}

func (s *goShop) handleBatches() {
	kind := jobs.Define[[]byte](s.set, jobs.Queue(s.queue))
	kind.HandleBatch(&s.registry, jobs.BatchConfig{Size: 10}, func(_ context.Context, b *jobs.Batch[[]byte]) error {
		if len(b.Jobs) > 10 {
			s.t.Errorf("a batch has %d jobs", len(b.Jobs))
		}
		for _, j := range b.Jobs {
			s.note(string(j.Args))
		}
		return nil
	})
}

func (s *goShop) pushToList() {
	s.registry.HandleMatch("*", handlers.PushList(s.client, s.list), jobs.Queue(s.queue))
}

func TestEachSetIsTakenOverFromGo(t *testing.T) {
	setups := map[string]struct {
		config   relay.ZsetConfig
		register func(*goShop)
	}{
		"job classes":    {relay.ZsetConfig{KeyFrom: "args.order_id"}, (*goShop).handleClass},
		"JSON to a list": {relay.ZsetConfig{Kind: "order.timeout"}, (*goShop).pushToList},
		"batches":        {relay.ZsetConfig{Offset: 24 * time.Hour}, (*goShop).handleBatches},
		"text":           {relay.ZsetConfig{}, (*goShop).handleText},
		"text to a list": {relay.ZsetConfig{}, (*goShop).pushToList},
		"creation times": {relay.ZsetConfig{Offset: time.Hour}, (*goShop).handleText},
	}
	forEachZset(t, func(_ *testing.T, shop *phpShop) {
		s, setup := &goShop{phpShop: shop}, setups[shop.name]
		setup.config.Key, setup.config.Queue = s.set, s.queue
		setup.register(s)
		s.produce("add:100:105:600")
		want := s.produce("add:0:25:0")

		ctx, stop := context.WithCancel(s.ctx)
		var loops errgroup.Group
		finish := func() { stop(); s.must(loops.Wait()) }
		defer finish()
		loops.Go(func() error { return relay.Zset(ctx, s.client, setup.config) })
		loops.Go(func() error { return pool.Run(ctx, s.client, &s.registry, pool.Config{WithMover: true}) })
		s.settle(5)
		finish()
		s.wantSame(slices.Concat(s.noted, s.handled()), want)
	})
}
