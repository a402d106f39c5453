package conn

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

// Behind a single address nobody can tell a client that has just started, or has been idle, which
// replicas the primary had a moment ago. So the movers keep a note of that in Redis: the primary's
// id, the number of replicas to wait for, and their addresses, with spaces between.

const (
	// noteLasts covers a failover after which the movers no longer write to the old primary.
	noteEvery, noteLasts = time.Second, holdForRival
	// lookForReplicasEvery is how often KeepReplicaNote looks at a server that has had no replica.
	lookForReplicasEvery = 10 * time.Second
)

func (standalone) testify(ctx context.Context, primary *Conn, info Info) (testimony, error) {
	said := testimony{replicas: unknown, vouched: true}
	if info["master_replid"] == "" {
		return said, nil
	}
	note, err := redis.String(primary.ask("GET", primary.client.ReplicaNoteKey))
	if primary.raw.Err() != nil {
		return said, err
	}
	if f := strings.Fields(note); len(f) >= 2 && f[0] == info["master_replid"] {
		said.replicas, _ = strconv.Atoi(f[1])
		said.addrs = f[2:]
	}
	r := primary.client.replicationAt(primary.addr)
	r.mu.Lock()
	known := r.addrs
	r.mu.Unlock()
	attached := info.replicaAddrs()
	said.hasRival = slices.ContainsFunc(known, func(addr string) bool { return !slices.Contains(attached, addr) && answers(ctx, addr) })
	return said, nil
}

// answers reports whether a process at addr reacts to a ping, if only by refusing it. The URL does
// not name that address, so it is shown no login.
func answers(ctx context.Context, addr string) bool {
	ctx, cancel := context.WithTimeout(ctx, witnessPatience/2) // which leaves time for another
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return false
	}
	defer socket.Close()
	deadline, _ := ctx.Deadline()
	_ = socket.SetDeadline(deadline)
	if _, err = socket.Write([]byte("PING\r\n")); err == nil {
		_, err = socket.Read(make([]byte, 1))
	}
	return !timedOut(err)
}

// KeepReplicaNote keeps the note until ctx ends. It does so under Sentinel too, since other clients
// may reach the same primary by a single address.
func (c *Client) KeepReplicaNote(ctx context.Context) {
	if _, isCluster := c.topology.(*cluster); isCluster || c.Replicas != 0 {
		return
	}
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		pause = noteEvery
		_ = c.Try(ctx, c.ReplicaNoteKey, func(cn *Conn) error { // the mover's other loops report an outage
			need, err := cn.replicasNeeded()
			r := c.replicationAt(cn.addr)
			r.mu.Lock()
			note, hadReplicas := append([]string{r.primary, strconv.Itoa(max(need, 0))}, r.addrs...), r.hadReplicas
			r.mu.Unlock()
			if err == nil && !hadReplicas {
				pause = lookForReplicasEvery
			}
			if err != nil || !hadReplicas {
				return err
			}
			return cn.Confirm(func() error {
				_, err := cn.Do("SET", c.ReplicaNoteKey, strings.Join(note, " "), "PX", noteLasts.Milliseconds())
				return err
			})
		})
	}
}
