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

// Behind a single address there are no sentinels or other nodes. Nobody can tell a client that has
// just started, or has been idle, which replicas the primary had a moment ago. So the movers keep a
// note in Redis: the primary's id, the number of replicas to wait for, and the replicas' addresses,
// separated by spaces.

const (
	writeNoteEvery = time.Second
	// noteTTL covers a failover after which the movers no longer write to the old primary.
	noteTTL = primaryDemotedIn
	// lookForReplicasEvery is how often KeepReplicaNote looks at a server that has had no replica.
	lookForReplicasEvery = 10 * time.Second
)

func (standalone) askWitnesses(ctx context.Context, primary *Conn, info Info) (witnessReport, error) {
	report := witnessReport{replicas: unknown, vouched: true}
	if info["master_replid"] == "" {
		return report, nil
	}
	note, err := redis.String(primary.query("GET", primary.client.ReplicaNoteKey))
	if primary.raw.Err() != nil {
		return report, err
	}
	if f := strings.Fields(note); len(f) >= 2 && f[0] == info["master_replid"] {
		report.replicas, _ = strconv.Atoi(f[1])
		report.addrs = f[2:]
	}
	r := primary.client.replicationAt(primary.addr)
	r.mu.Lock()
	known := r.addrs
	r.mu.Unlock()
	attached := info.replicaAddrs()
	report.hasRival = slices.ContainsFunc(known, func(addr string) bool {
		return !slices.Contains(attached, addr) && answersPing(ctx, addr)
	})
	return report, nil
}

// answersPing reports whether a process at addr reacts to a ping, if only by refusing it. The URL
// does not name that address, so no login is sent to it.
func answersPing(ctx context.Context, addr string) bool {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout/2) // leave time to ping another replica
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
		pause = writeNoteEvery
		_ = c.Try(ctx, c.ReplicaNoteKey, func(cn *Conn) error { // the mover's other loops report an outage
			need, err := cn.replicasNeeded()
			r := c.replicationAt(cn.addr)
			r.mu.Lock()
			note, hadReplicas := append([]string{r.primaryID, strconv.Itoa(max(need, 0))}, r.addrs...), r.hadReplicas
			r.mu.Unlock()
			if err == nil && !hadReplicas {
				pause = lookForReplicasEvery
			}
			if err != nil || !hadReplicas {
				return err
			}
			return cn.Confirm(func() error {
				_, err := cn.Do("SET", c.ReplicaNoteKey, strings.Join(note, " "), "PX", noteTTL.Milliseconds())
				return err
			})
		})
	}
}
