// Package store has the transitions of a queue's jobs, and the reads that go with
// them. It is the only code that knows a queue's keys.
//
// Each transition is one atomic script under lua/. The Go file of its subject declares its
// arguments and reply. Every script is bounded in items and bytes, is correct with any number of
// callers, and loses nothing when it is repeated after a lost reply.
package store

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/wait"
)

// A State is where a job is.
type State string

// The four states.
const (
	Scheduled  State = "scheduled"
	Ready      State = "ready"
	Processing State = "processing"
	Dead       State = "dead"
)

// Retrying is no state, but selects the scheduled and ready jobs whose last attempt failed.
const Retrying State = "retrying"

// Config is a store's settings, with the defaults filled in.
type Config struct {
	URL         string
	TLS         *tls.Config
	Credentials conn.Credentials
	Namespace   string
	Timeout     time.Duration // of a call whose context has no deadline
	Limits      record.Limits
	Codec       record.Codec
	// These two are as in conn.Client.
	Replicas       int
	ReplicaTimeout time.Duration
	Log            logrus.FieldLogger
}

// A Store is the queues of one namespace.
type Store struct {
	Config
	// Outages logs the failures of the loops that use this store.
	Outages *report.Outages

	conn       *conn.Client
	queues     sync.Map // name -> *Queue, for the queues that the store has used
	background wait.Group
	advising   chan struct{} // a lock, which guards advised
	advised    bool
	waiters    waiters
	unanswered unansweredCalls
	declared   sync.Map // a kind's names, as text -> when the store last declared them
	endIndexes sync.Map // name of a queue -> *endIndex
	idlePools  sync.Map // name of a queue -> chan MoveRequest
	tagChecks  batcher[string, tagCheck]
}

// Open returns a store. It connects when first used.
func Open(cfg Config) (*Store, error) {
	if err := cfg.Limits.CheckNamespace(cfg.Namespace); err != nil {
		return nil, err
	}
	target, err := conn.Parse(cfg.URL, cfg.TLS)
	if err == nil {
		target, err = target.WithCredentials(cfg.Credentials)
	}
	if err != nil {
		return nil, record.Invalid("%v", err)
	}
	client := conn.New(target, cfg.Timeout)
	client.Warn = func(message string) { cfg.Log.Warn(message) }
	client.Replicas, client.ReplicaTimeout, client.ReplicaNoteKey = cfg.Replicas, cfg.ReplicaTimeout, cfg.Namespace+":replicas"
	s := &Store{Config: cfg, Outages: report.NewOutages(cfg.Log), conn: client, advising: make(chan struct{}, 1)}
	s.waiters.byOrigin = map[string][]chan struct{}{}
	s.tagChecks = batcher[string, tagCheck]{store: s, send: s.releaseEnded}
	return s, nil
}

// Close closes the store's connections.
func (s *Store) Close() {
	s.conn.Close()
	s.waiters.close()
	s.background.Close()
}

// A Queue is the keys of one ordinary queue, or of one part of a [Whole].
type Queue struct {
	Name string

	store        *Store
	prefix, void string
	schedules    batcher[entry, Receipt]
	cancels      batcher[cancellation, State]
	registration registration
}

// Queue returns the queue with the given name, which must be valid. The store
// keeps nothing of a queue that is only read, since anybody may ask for any name.
func (s *Store) Queue(name string) *Queue {
	if found, ok := s.queues.Load(name); ok {
		q, _ := found.(*Queue)
		return q
	}
	prefix := KeyPrefix(s.Namespace, name)
	q := &Queue{Name: name, store: s, prefix: prefix, void: prefix + voidKey}
	q.schedules = batcher[entry, Receipt]{store: s, send: q.sendEntries}
	q.cancels = batcher[cancellation, State]{store: s, send: q.sendCancellations}
	return q
}

// Keep makes the store remember the queue as used, so that all callers get the same Queue and share
// its round trips.
func (q *Queue) Keep() { q.store.queues.LoadOrStore(q.Name, q) }

// Forget undoes Keep.
func (q *Queue) Forget() {
	q.store.queues.Delete(q.Name)
	q.registration.at.Store(0)
}

// LeaderKey returns the key of the movers' lock.
func (s *Store) LeaderKey() string { return s.Namespace + ":leader" }

// RelayKey returns the key of the lock that the relays of one source share.
func (s *Store) RelayKey(source string) string { return s.Namespace + ":relay:" + source }

// WatchMovers calls notify, until ctx ends, with the name of each queue whose next job is now due
// earlier, or that needs a sweep. The name "" means all queues, and the list of queues.
func (s *Store) WatchMovers(ctx context.Context, notify func(queue string, sweep bool)) {
	s.conn.Subscribe(ctx, s.moversChannel(), func(message string) {
		text, sweep := strings.CutSuffix(message, sweepNowSuffix)
		notify(queueIn(text), sweep)
	})
}

// WatchPools calls notify, until ctx ends, with the name of each queue whose pools should claim.
// Unless claimOnly is set, the pools should also check the jobs that they have claimed. The name ""
// means all queues.
func (s *Store) WatchPools(ctx context.Context, notify func(queue string, claimOnly bool)) {
	s.conn.Subscribe(ctx, s.poolsChannel(), func(message string) {
		text, claimOnly := strings.CutSuffix(message, claimOnlySuffix)
		notify(queueIn(text), claimOnly)
	})
}

// In a notification, these suffixes follow the queue's name. They say that its pools need only
// claim, or that it needs a sweep.
const claimOnlySuffix, sweepNowSuffix = "\n", "\n"

func (s *Store) moversChannel() string { return s.Namespace + ":movers" }
func (s *Store) poolsChannel() string  { return s.Namespace + ":pools" }

// Codec returns the codec of the queue's payloads. A Queue's other methods take and
// return payloads as they are stored.
func (q *Queue) Codec() record.Codec { return q.store.Codec }

// Conn returns the store's connections, for commands that touch no queue.
func (s *Store) Conn() *conn.Client { return s.conn }

// Address names the Redis, without credentials.
func (s *Store) Address() string { return s.conn.String() }

// Leader returns the mover that holds the lock, or "".
func (s *Store) Leader(ctx context.Context) (string, error) {
	id, err := stringOrNil(command(ctx, s.conn.Do, "GET", s.LeaderKey()))
	if err != nil {
		return "", fmt.Errorf("read the movers' lock: %w", err)
	}
	return string(id), nil
}

// AdviseOnce calls advise unless an earlier call has finished, so that a client's pools and movers
// do not each repeat a warning. If another call is under way, AdviseOnce waits until ctx ends, to
// take over should that call not finish.
func (s *Store) AdviseOnce(ctx context.Context, advise func() (finished bool)) {
	select {
	case s.advising <- struct{}{}:
		defer func() { <-s.advising }()
		s.advised = s.advised || advise()
	case <-ctx.Done():
	}
}

// Pattern matches the namespace's keys and channels.
func (s *Store) Pattern() string { return globEscaper.Replace(s.Namespace) + ":*" }

// IsQueueKey reports whether key has the form of a queue's keys, today's or a later format's.
func (s *Store) IsQueueKey(key string) bool {
	rest, ours := strings.CutPrefix(key, s.Namespace+":{")
	return ours && strings.Contains(rest, "}:")
}

// Names has an example of each sort of key and channel to which a Redis user needs access.
type Names struct {
	QueueKey, QueueList, Lock   string
	MoversChannel, PoolsChannel string
}

// Names returns the namespace's names, with a key of the given queue that is never written.
// That queue does not count as used, since it need not exist.
func (s *Store) Names(queue string) Names {
	return Names{
		QueueKey: s.Queue(queue).void, QueueList: s.queuesKey(), Lock: s.LeaderKey(),
		MoversChannel: s.moversChannel(), PoolsChannel: s.poolsChannel(),
	}
}
