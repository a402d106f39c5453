package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

// A server is the redis-server under test, with the append-only log at Redis's defaults.
type server struct {
	*redisproc.Server
	conn redis.Conn
}

func startServer(args ...string) (*server, error) {
	args = append(args, "--appendfsync", "everysec", "--repl-diskless-sync-delay", "0", "--slowlog-log-slower-than", "1000", "--slowlog-max-len", "50000")
	process, err := redisproc.Start(redisBinary(), args...)
	if err != nil {
		return nil, err
	}
	return connect(process)
}

func connect(process *redisproc.Server) (*server, error) {
	c, err := redis.Dial("tcp", process.Addr())
	if err != nil {
		_ = process.Close()
	}
	return &server{Server: process, conn: c}, err
}

func redisBinary() string { return cmp.Or(os.Getenv("DUEQ_TEST_REDIS_BIN"), "redis-server") }

func (s *server) close() {
	_ = s.conn.Close()
	_ = s.Close()
}

// reset empties the log too, so that no measure pays for rewriting an earlier one's.
func (s *server) reset() {
	for _, command := range []string{"FLUSHALL", "BGREWRITEAOF"} {
		_, err := s.conn.Do(command)
		check(err)
		s.awaitRewrites()
	}
	s.slowest()
}

func (s *server) awaitRewrites() {
	for s.number("aof_rewrite_in_progress")+s.number("aof_rewrite_scheduled") > 0 {
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *server) field(name string) string {
	info, err := redis.String(s.conn.Do("INFO"))
	check(err)
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (s *server) number(name string) float64 {
	n, err := strconv.ParseFloat(s.field(name), 64)
	check(err)
	return n
}

// cpu returns the µs of CPU that the server has used.
func (s *server) cpu() float64 { return s.counters().cpu }

// slowest returns the longest command since the last call, in ms; under 1 ms counts as 0.
func (s *server) slowest() float64 {
	var longest time.Duration
	entries := conn.Read(s.conn.Do("SLOWLOG", "GET", 50000))
	for entries.More() {
		entry := entries.Array()
		_, _, took := entry.Int(), entry.Int(), time.Duration(entry.Int())*time.Microsecond
		if command := entry.Array().Text(); command != "FLUSHALL" && command != "BGREWRITEAOF" && command != "SLOWLOG" {
			longest = max(longest, took)
		}
	}
	_, err := s.conn.Do("SLOWLOG", "RESET")
	check(cmp.Or(entries.Err(), err))
	return longest.Seconds() * 1000
}

// requestsPerSecond counts what clients send during d, leaving out what scripts call.
func (s *server) requestsPerSecond(d time.Duration) float64 {
	monitor, err := redis.Dial("tcp", s.Addr())
	check(err)
	defer monitor.Close()
	_, err = monitor.Do("MONITOR")
	check(err)
	requests := 0
	for end := time.Now().Add(d); time.Now().Before(end); {
		line, err := redis.String(redis.ReceiveWithTimeout(monitor, max(time.Until(end), time.Millisecond)))
		if err != nil {
			break
		}
		if !strings.Contains(line, " lua] ") {
			requests++
		}
	}
	return float64(requests) / d.Seconds()
}

func (s *server) describe() string {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // absent outside Linux
	_, model, _ := strings.Cut(string(cpuinfo), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	return fmt.Sprintf("%d cores (%s), %s, Redis %s", runtime.NumCPU(), cmp.Or(model, runtime.GOARCH), runtime.Version(), s.field("redis_version"))
}
