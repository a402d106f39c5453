package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
	"github.com/dueq-go/dueq/internal/store"
)

// servedQueues are those that the workers take jobs from.
var servedQueues = store.PartNames("orders", mailQueue, "sms", "polls{2}", "hooks", "php")

const mailQueue = "mail{4}"

// watchPools notes, ten times a second and with plain commands, which processes have a pool
// in Redis. The function that it returns ends that, and writes the pool log.
func (f *fleet) watchPools(ctx context.Context) func() error {
	ctx, cancel := context.WithCancel(ctx)
	var watcher errgroup.Group
	watcher.Go(func() error {
		var text []byte
		for sleep(ctx, 100*time.Millisecond) == nil {
			asked := time.Now().UnixMicro()
			var pools [][]byte
			for _, n := range f.redis.Nodes {
				pools = append(pools, readPools(ctx, n.Addr())...)
			}
			answered, pids := time.Now().UnixMicro(), map[int]bool{}
			for _, pool := range pools {
				var profile struct{ PID int }
				if err := json.Unmarshal(pool[max(bytes.IndexByte(pool, '{'), 0):], &profile); err != nil || profile.PID == 0 {
					return errors.Join(fmt.Errorf("the pool %q names no process", pool), err)
				}
				pids[profile.PID] = true
			}
			for pid := range pids {
				text = fmt.Appendln(text, asked, answered, pid)
			}
		}
		if len(text) == 0 {
			return errors.New("no pool was ever seen in Redis")
		}
		return os.WriteFile(filepath.Join(f.dir, check.PoolLog), text, 0o600)
	})
	return func() error {
		cancel()
		return watcher.Wait()
	}
}

// readPools passes over errors: the server is in a fault, or does not have the queue.
func readPools(ctx context.Context, addr string) (pools [][]byte) {
	c, err := redis.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil
	}
	defer c.Close()
	for _, queue := range servedQueues {
		some, _ := redis.ByteSlices(redis.DoContext(c, ctx, "HVALS", store.KeyPrefix(namespace, queue)+"pools"))
		pools = append(pools, some...)
	}
	return pools
}
