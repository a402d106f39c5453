package conn

import (
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// Info is the fields of a server's answer to INFO.
type Info map[string]string

// Info runs INFO, for all of the usual sections or for the given one.
func (c *Conn) Info(section ...any) (Info, error) {
	text, err := redis.String(c.query("INFO", section...))
	return parseFields(text, "\n", ":"), err
}

func parseFields(text, betweenFields, afterName string) Info {
	fields := Info{}
	for field := range strings.SplitSeq(text, betweenFields) {
		if name, value, ok := strings.Cut(strings.TrimSpace(field), afterName); ok {
			fields[name] = value
		}
	}
	return fields
}

// Int returns a field's value, or 0 if it is missing or no whole number.
func (i Info) Int(name string) int64 {
	n, _ := strconv.ParseInt(i[name], 10, 64)
	return n
}

// replicas returns the fields of each replica that is connected to the server.
func (i Info) replicas() (all []Info) {
	for n := 0; i["slave"+strconv.Itoa(n)] != ""; n++ {
		all = append(all, parseFields(i["slave"+strconv.Itoa(n)], ",", "="))
	}
	return all
}

func (i Info) replicaAddrs() (addrs []string) {
	for _, r := range i.replicas() {
		addrs = append(addrs, net.JoinHostPort(r["ip"], r["port"]))
	}
	return addrs
}

// maxLag is for how many seconds a healthy replica may be silent. A replica reports every second.
const maxLag = 2

// HealthyReplicas counts the replicas that have the server's data and keep in touch with it. A
// replica that is still loading its copy is listed as online, but has confirmed nothing.
func (i Info) HealthyReplicas() int { return i.replicasAt(min(i.Int("master_repl_offset"), 1)) }

// CaughtUpReplicas counts the healthy replicas that have all that the server had when it gave info.
// It waits for their next reports, for up to maxLag.
func (c *Conn) CaughtUpReplicas(info Info) (n int, err error) {
	offset, giveUp := info.Int("master_repl_offset"), time.Now().Add(c.waitLimit(maxLag*time.Second))
	for err == nil && info.replicasAt(offset) < info.replicasAt(0) && time.Now().Before(giveUp) {
		time.Sleep(pollReplicasEvery)
		info, err = c.Info("replication")
	}
	return info.replicasAt(offset), err
}

// replicasAt counts the healthy replicas that have confirmed the server's writes up to offset.
func (i Info) replicasAt(offset int64) (n int) {
	for _, r := range i.replicas() {
		if r["state"] == "online" && r.Int("lag") <= maxLag && r.Int("offset") >= offset {
			n++
		}
	}
	return n
}

// hadReplicas reports whether the server has a replica, or has lately had or been one. Redis keeps
// its replication backlog for an hour after the last replica has gone.
func (i Info) hadReplicas() bool {
	return i.Int("connected_slaves") > 0 || i.Int("repl_backlog_active") == 1
}

// Evicts reports whether the server deletes keys of any kind when it is full.
func (i Info) Evicts() bool {
	return strings.HasPrefix(i["maxmemory_policy"], "allkeys") && i.Int("maxmemory") > 0
}

// ForgetsAtRestart reports whether the server has no append-only log, and no replica lately.
func (i Info) ForgetsAtRestart() bool { return i["aof_enabled"] == "0" && !i.hadReplicas() }
