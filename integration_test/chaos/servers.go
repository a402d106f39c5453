package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

// A topology is how a run's Redis is set up.
type topology string

const (
	single   topology = "single"
	sentinel topology = "sentinel"
	cluster  topology = "cluster"
)

// servers are a run's Redis. A single one is a group of one node.
type servers struct {
	*redisproc.Group
	topology topology
	url      string
}

func redisBinary() string { return cmp.Or(os.Getenv("DUEQ_TEST_REDIS_BIN"), "redis-server") }

func startServers(t topology) (*servers, error) {
	durable := []string{"--appendonly", "yes", "--appendfsync", "always"}
	if t == single {
		server, err := redisproc.Start(redisBinary(), durable...)
		if err != nil {
			return nil, err
		}
		return &servers{&redisproc.Group{Nodes: []*redisproc.Node{{Server: server}}}, t, server.URL()}, nil
	}
	start := redisproc.StartSentinels
	if t == cluster {
		start = redisproc.StartCluster
	}
	g, err := start(redisBinary(), redisproc.Security{}, durable...)
	if err != nil {
		return nil, err
	}
	return &servers{g, t, g.URL()}, nil
}

// replicationLag is the most that a replica is behind its primary, on a loaded machine.
const replicationLag = 250 * time.Millisecond

// A failover is a time in which a primary took writes that its successor may lack.
type failover struct {
	process  string // "redis", or "restarted" for the same primary once it is back
	from, to time.Time
}

// hit causes a fault in a primary, and returns once that or another can take the next.
func (s *servers) hit(ctx context.Context, k kind, lasts time.Duration) ([]failover, error) {
	primaries := s.Primaries()
	if len(primaries) == 0 {
		return nil, errors.New("there is no primary")
	}
	primary, began := primaries[rand.N(len(primaries))], time.Now()
	replica := s.replicaOf(primary)
	var err error
	switch k {
	case freeze:
		err = errors.Join(primary.Freeze(), sleep(ctx, lasts), primary.Thaw())
	case migrate:
		err = s.migrate(primaries)
	case switchover:
		err = s.switchOver(ctx, replica)
	default:
		err = s.restart(ctx, k, lasts, primary, replica)
	}
	if err != nil || s.topology == single {
		return nil, err
	}
	back := time.Now()
	demoted, err := s.settle(ctx, primary, replica)
	atKill := failover{"redis", began.Add(-replicationLag), began.Add(replicationLag)}
	switch killed := k == kill || k == replace; {
	case demoted.IsZero():
		return nil, err
	case killed && s.topology == sentinel: // it comes back as a primary, and the sentinels may still name it
		return []failover{atKill, {"restarted", back.Add(-replicationLag), demoted}}, err
	case killed: // in a cluster it asks the others before it takes a write
		return []failover{atKill}, err
	case k == switchover && s.topology == cluster: // the primary waits for its replica
		return nil, err
	default:
		return []failover{{"redis", began.Add(-replicationLag), demoted}}, err
	}
}

// restart ends a primary, and starts it again.
func (s *servers) restart(ctx context.Context, k kind, lasts time.Duration, primary, replica *redisproc.Node) error {
	if k != stop {
		primary.Kill()
	} else if _, err := primary.Do("SHUTDOWN"); errors.As(err, new(redis.Error)) { // success is a connection that closes with no reply
		return err
	}
	if k == replace {
		if err := awaitPromotion(ctx, replica); err != nil {
			return err
		}
	}
	if err := sleep(ctx, lasts); err != nil {
		return err
	}
	return primary.Restart()
}

func awaitPromotion(ctx context.Context, replica *redisproc.Node) error {
	return until(ctx, "the replica's promotion", func() (bool, error) { return replica.IsPrimary(), nil })
}

// switchOver is a planned failover. Under Sentinel the old primary then takes writes until it is told otherwise.
func (s *servers) switchOver(ctx context.Context, replica *redisproc.Node) error {
	const splitFor = 1500 * time.Millisecond
	err := until(ctx, "a failover to begin", func() (bool, error) {
		if s.topology == cluster {
			return replica.Says("OK", "CLUSTER", "FAILOVER"), nil
		}
		return s.Sentinels[0].Says("OK", "SENTINEL", "FAILOVER", redisproc.Master), nil
	})
	return errors.Join(err, awaitPromotion(ctx, replica), sleep(ctx, splitFor))
}

// migrate moves the slot of a queue that workers serve to another primary.
func (s *servers) migrate(primaries []*redisproc.Node) error {
	key := store.KeyPrefix(namespace, servedQueues[rand.N(len(servedQueues))]) + "meta"
	from := slices.IndexFunc(primaries, func(n *redisproc.Node) bool { _, err := n.Do("EXISTS", key); return err == nil })
	if from < 0 {
		return fmt.Errorf("no primary has %s", key)
	}
	_, err := s.Migrate(key, primaries[from], primaries[(from+1)%len(primaries)], 100)
	return err
}

// replicaOf returns nil if there is none.
func (s *servers) replicaOf(primary *redisproc.Node) *redisproc.Node {
	for _, n := range s.Nodes {
		if n.Says(fmt.Sprintf("master_port:%d\r", primary.Port), "INFO", "replication") {
			return n
		}
	}
	return nil
}

// settle waits until every primary has its replica again. If these two have changed places, it returns when that was complete.
func (s *servers) settle(ctx context.Context, primary, replica *redisproc.Node) (demoted time.Time, err error) {
	calm := 0 // polls in a row, since a failover may be about to begin
	err = until(ctx, "the servers to settle", func() (bool, error) {
		if demoted.IsZero() && replica.IsPrimary() {
			// The sentinels would take ten seconds to say this.
			if s.topology == sentinel && s.sentinelsName(replica) && !primary.Says("OK", "REPLICAOF", "127.0.0.1", replica.Port) {
				return false, nil
			}
			if !primary.IsPrimary() {
				demoted = time.Now()
			}
		}
		calm++
		if !s.isWhole() {
			calm = 0
		}
		return calm == 5, nil
	})
	return demoted, errors.Join(err, s.awaitReplicas(ctx))
}

// awaitReplicas waits until each primary has a healthy replica, which is when the promise about
// failovers begins. A replica that has just loaded its copy is online, but lacks what was written
// meanwhile. Once the primary knows that it has caught up, clients wait for it. A second round covers
// what they wrote until then.
func (s *servers) awaitReplicas(ctx context.Context) (err error) {
	for _, primary := range slices.Repeat(s.Primaries(), 2) {
		written := offsetOf(primary, writtenOffset)
		err = errors.Join(err, until(ctx, "a replica to catch up", func() (bool, error) {
			return !primary.IsPrimary() || offsetOf(primary, confirmedOffset) >= written, nil
		}))
	}
	return err
}

// How much a primary has written, and how much of that its replica has confirmed.
var writtenOffset, confirmedOffset = regexp.MustCompile(`master_repl_offset:(\d+)`), regexp.MustCompile(`,offset=(\d+)`)

// offsetOf returns 0 if the primary does not answer, or has no replica.
func offsetOf(primary *redisproc.Node, field *regexp.Regexp) (offset int) {
	info, _ := redis.String(primary.Do("INFO", "replication"))
	if found := field.FindStringSubmatch(info); found != nil {
		offset, _ = strconv.Atoi(found[1])
	}
	return offset
}

func (s *servers) sentinelsName(n *redisproc.Node) bool {
	return !slices.ContainsFunc(s.Sentinels, func(sentinel *redisproc.Node) bool {
		return !sentinel.Says(fmt.Sprintf(" port %d ", n.Port), "SENTINEL", "MASTER", redisproc.Master) ||
			!sentinel.Says(" flags master link", "SENTINEL", "MASTER", redisproc.Master)
	})
}

func (s *servers) isWhole() bool {
	primaries := s.Primaries()
	for _, primary := range primaries {
		if replica := s.replicaOf(primary); replica == nil || !replica.InSync() || !primary.Says("state=online", "INFO", "replication") {
			return false
		}
	}
	if s.topology == sentinel {
		return len(primaries) == 1 && s.IsSettled(primaries[0])
	}
	return !slices.ContainsFunc(s.Nodes, func(n *redisproc.Node) bool {
		return !n.Says("cluster_state:ok", "CLUSTER", "INFO") || n.Says("fail", "CLUSTER", "NODES")
	})
}
