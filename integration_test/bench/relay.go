package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

const legacySet = "legacy"

// measureRelay has the stock binary relay backlogs of -jobs and ten times as
// many members. No worker runs, so every job stays to be counted.
func (b *bench) measureRelay() {
	launcher := b.buildCommand()
	rows := [][]string{{"Format", "Backlog, members", "Members/s", "Relay's peak memory, MB", "Longest script, ms"}}
	for _, format := range []struct{ name, member string }{
		{"PHP", `a:3:{s:5:"class";s:18:"app\job\CloseOrder";s:4:"args";a:2:{s:8:"order_id";i:%d;s:4:"note";s:6:"订单";}s:7:"runtime";i:1767225600;}`},
		{"JSON", `{"id":"job_%d","data":{"order_id":"ORD-001","action":"cancel"},"created_at":1767225300}`},
		{"Text", "O2019%d"},
	} {
		for _, size := range []int{b.jobs, 10 * b.jobs} {
			progress("relay: %d members, %s", size, format.name)
			var rates, peaks, longest []float64
			for range min(b.rounds, 3) {
				b.fillSet(format.member, size)
				b.redis.slowest()
				r := b.relay(launcher, size)
				rates, peaks, longest = append(rates, r.rate()), append(peaks, r.peakMB), append(longest, b.redis.slowest())
			}
			rows = append(rows, []string{format.name, figure(float64(size)), figure(median(rates)), figure(median(peaks)), figure(median(longest))})
		}
	}
	printTable(rows)
}

// buildCommand returns a launcher of the stock binary.
func (b *bench) buildCommand() harness.Launcher {
	check(b.command("go", "-C", "../..", "build", "-o", b.dir, "./cmd/dueq"))
	return harness.Launcher{Binary: harness.Binary(b.dir + "/dueq"), URL: b.redis.Addr(), Namespace: "dueq"}
}

// fillSet leaves Redis with only a set of members that fell due during the last hour.
func (b *bench) fillSet(member string, size int) {
	b.redis.reset()
	now := time.Now().Unix()
	for i := 0; i < size; {
		args := redis.Args{legacySet}
		for end := min(i+1000, size); i < end; i++ {
			args = append(args, now-1-int64(i%3600), fmt.Sprintf(member, i))
		}
		_, err := b.redis.conn.Do("ZADD", args...)
		check(err)
	}
}

// relay times a relay from the start of its process until the set is empty.
func (b *bench) relay(launcher harness.Launcher, size int) result {
	start := time.Now()
	p, err := launcher.Start("relay", "zset", legacySet, "--offset", "0")
	check(err)
	defer p.Kill()
	for left := size; left > 0; time.Sleep(5 * time.Millisecond) {
		if !p.Running() {
			check(errors.New("the relay ended: " + p.Stderr.Tail(5)))
		}
		left, err = redis.Int(b.redis.conn.Do("ZCARD", legacySet))
		check(cmp.Or(err, b.ctx.Err()))
	}
	r := result{jobs: size}
	r.Seconds, r.peakMB = time.Since(start).Seconds(), peakMemory(p.PID())

	list, err := launcher.Run(b.ctx, "queue", "list", "--json")
	check(err)
	if !strings.Contains(list.Stdout.String(), fmt.Sprintf(`"ready": %d,`, size)) {
		check(fmt.Errorf("%d members did not become as many ready jobs: %s", size, &list.Stdout))
	}
	return r
}

// peakMemory returns the most MB that a running process has had resident. It needs Linux.
func peakMemory(pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, err = fmt.Sscan(rest, &kB)
	check(err)
	return kB / 1024
}
