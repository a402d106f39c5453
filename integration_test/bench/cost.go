package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// counters are the server's running totals at one moment.
type counters struct {
	cpu      float64 // µs
	reads    float64
	commands map[string]commandTotal
}

type commandTotal struct{ calls, micros float64 }

// counters reads them all with one INFO, so as to disturb them little.
func (s *server) counters() counters {
	info, err := redis.String(s.conn.Do("INFO", "all"))
	check(err)
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		check(err)
		return n
	}
	c := counters{commands: map[string]commandTotal{}}
	for line := range strings.SplitSeq(info, "\r\n") {
		name, value, _ := strings.Cut(line, ":")
		switch {
		case name == "used_cpu_sys", name == "used_cpu_user":
			c.cpu += 1e6 * number(value)
		case name == "total_reads_processed":
			c.reads = number(value)
		case strings.HasPrefix(name, "cmdstat_"):
			var total commandTotal
			_, err := fmt.Sscanf(value, "calls=%f,usec=%f", &total.calls, &total.micros)
			check(err)
			c.commands[strings.TrimPrefix(name, "cmdstat_")] = total
		}
	}
	return c
}

// A cost is what Redis spent on each job of a phase.
type cost struct {
	cpu float64 // µs
	// reads counts reads from clients' sockets. That is near the number of requests,
	// but requests that arrive together count once, and so does a connection that closes.
	reads float64
}

// costSince ends a measured phase. With -commands, it also prints the phase's commands.
func (b *bench) costSince(before counters, phase string, jobs int) cost {
	after, n := b.redis.counters(), float64(jobs)
	c := cost{cpu: (after.cpu - before.cpu) / n, reads: (after.reads - before.reads) / n}
	if b.commands {
		progress("%s: %d jobs, each %s µs of CPU and %s socket reads", phase, jobs, figure(c.cpu), figure(c.reads))
		printCommands(before, after, n)
	}
	return c
}

// printCommands lists the costliest first. A script's time includes that of the
// commands it calls, which are listed too.
func printCommands(before, after counters, jobs float64) {
	perJob := map[string]commandTotal{}
	for name, total := range after.commands {
		earlier := before.commands[name]
		if name == "info" {
			earlier.calls++ // the call that read before
		}
		if total.calls > earlier.calls {
			perJob[name] = commandTotal{calls: (total.calls - earlier.calls) / jobs, micros: (total.micros - earlier.micros) / jobs}
		}
	}
	costliestFirst := func(a, b string) int { return cmp.Compare(perJob[b].micros, perJob[a].micros) }
	progress("  %-20s %10s %10s", "command", "calls/job", "µs/job")
	for _, name := range slices.SortedFunc(maps.Keys(perJob), costliestFirst) {
		progress("  %-20s %10.4f %10.3f", name, perJob[name].calls, perJob[name].micros)
	}
}
