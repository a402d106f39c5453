package jobs

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// Config holds the settings of a client. The zero Config is right for production.
type Config struct {
	// Namespace is the prefix of every Redis key, so that applications can share a Redis. Default
	// "dueq".
	Namespace string
	// Timeout bounds a call whose context has no deadline. Until then, the call is retried while
	// Redis is unreachable. Default 5 s.
	Timeout time.Duration
	// Replicas is how many replicas must have a change before it is confirmed. The default, 0,
	// means all replicas that were healthy recently, so that no failover loses a confirmed change.
	// -1 waits for no replica.
	//
	// If the replicas do not confirm a change within ReplicaTimeout (default 1 s), the change is
	// repeated on whichever server is primary by then. At the call's deadline the error is
	// ErrNotReplicated.
	Replicas       int
	ReplicaTimeout time.Duration
	// TLS turns TLS on with this configuration. A rediss:// URL turns TLS on without it.
	TLS *tls.Config
	// Credentials returns a login that may change, such as a cloud provider's token. An empty user
	// means the user in the URL. The URL must have no password.
	//
	// The function is called for each new connection, and once a minute to renew the login of open
	// connections. It must be safe for concurrent use, return when ctx ends, and cache a token that
	// is slow to get.
	Credentials func(ctx context.Context) (user, password string, err error)
	// Logger receives the log of the client and of its pools and movers. Default
	// logrus.StandardLogger().
	Logger logrus.FieldLogger
	// Slog receives the log instead of Logger. Set at most one of the two.
	Slog *slog.Logger
	// Middleware wraps every call that schedules jobs. The first in the list is the outermost.
	Middleware []ScheduleMiddleware
	// Codec encodes every payload that the client, its pools and its relays store,
	// and decodes every payload that they read. Default: none.
	Codec Codec

	// MaxPayload limits a job's arguments as they are stored, after the Codec.
	// Default 1 MiB, at most 64 MiB.
	MaxPayload int
	// MaxKey limits the length of a job's key. Default 512 bytes, at most 8 KiB.
	MaxKey int
	// MaxName limits the name of a kind or queue. Default 200 bytes, at most 8 KiB.
	MaxName int
}

// A Client schedules, changes and inspects jobs. It is safe for concurrent use. Use one client for
// the whole process, so that concurrent calls share round trips to Redis.
type Client struct {
	internalsBox //nolint:unused // reached through hidden.Open
	store        *store.Store
	middleware   []ScheduleMiddleware
	schedule     ScheduleFunc // the middleware, and then storeRequests
}

type internalsBox = hidden.Box[internals] //nolint:unused // reached through hidden.Open

// internals is the part of a Client that only dueq's own packages can reach.
type internals struct {
	Store  *store.Store
	client *Client
}

// Open returns a client for the Redis at url:
//
//	redis://[[user]:password@]host[:port][/db]
//	rediss://…[?ca=FILE or ?pin=SHA256][&cert=FILE&key=FILE]
//	unix://[[user]:password@]/path[?db=N]
//	host:port
//	redis+sentinel://[[user]:password@]host[:port],…/primary[/db][?sentinel_password=…]
//	redis+cluster://[[user]:password@]host[:port],…
//
// For TLS with the last two forms, write rediss+sentinel or rediss+cluster. Every form accepts
// ?password_file=FILE; the file is read again when the password changes.
//
// The client refuses to schedule jobs on a Redis that can evict them, or that has neither an
// append-only log nor a replica. To use such a Redis anyway, add ?allow_data_loss=true.
//
// The client connects when first used, so an application can start while Redis is unreachable.
// [Client.Ping] checks the connection.
func Open(ctx context.Context, url string, cfg Config) (*Client, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	limits := record.Limits{
		Payload: cmp.Or(cfg.MaxPayload, record.DefaultMaxPayload),
		Key:     cmp.Or(cfg.MaxKey, record.DefaultMaxKey),
		Name:    cmp.Or(cfg.MaxName, record.DefaultMaxName),
	}
	if min(limits.Payload, limits.Key, limits.Name) < 0 || limits.Payload > 64<<20 || max(limits.Key, limits.Name) > record.MaxIDPart {
		return nil, record.Invalid("a limit is out of range: MaxPayload goes up to 64 MiB, MaxKey and MaxName to 8 KiB")
	}
	if cfg.Timeout < 0 || cfg.ReplicaTimeout < 0 || cfg.Replicas < -1 {
		return nil, record.Invalid("a timeout or the number of replicas is negative: give a positive one, 0 for the default, or -1 for no replicas")
	}
	if cfg.Logger != nil && cfg.Slog != nil {
		return nil, record.Invalid("both Logger and Slog are set: give one")
	}
	var codec record.Codec
	if cfg.Codec != nil {
		codec = record.Codec{Encoder: cfg.Codec.Encode, Decoder: cfg.Codec.Decode}
	}
	s, err := store.Open(store.Config{
		URL: url, TLS: cfg.TLS, Credentials: cfg.Credentials, Namespace: cmp.Or(cfg.Namespace, "dueq"),
		Timeout: cmp.Or(cfg.Timeout, 5*time.Second), Limits: limits, Codec: codec, Log: cfg.logger(),
		Replicas: cfg.Replicas, ReplicaTimeout: cmp.Or(cfg.ReplicaTimeout, time.Second),
	})
	if err != nil {
		return nil, err
	}
	c := &Client{store: s, middleware: slices.Clone(cfg.Middleware)}
	*hidden.Open(c) = internals{Store: s, client: c}
	c.schedule = c.wrap(c.storeRequests)
	return c, nil
}

// logger returns the logger for a client with these settings. With Slog, it returns a logger that
// passes every entry on, so that Slog decides which levels to log.
func (cfg *Config) logger() logrus.FieldLogger {
	if cfg.Slog == nil {
		return cmp.Or[logrus.FieldLogger](cfg.Logger, logrus.StandardLogger())
	}
	log := logrus.New()
	log.SetOutput(io.Discard)
	log.SetLevel(logrus.TraceLevel)
	log.AddHook(logrusslog.NewHook(cfg.Slog, nil))
	return log
}

// Ping checks that Redis answers and accepts the login. It fails at once if Redis is unreachable,
// but waits while Redis is at its limit of connections.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.store.Now(ctx)
	return err
}

// Close closes the client's connections. Stop its pools and movers first.
func (c *Client) Close() error {
	c.store.Close()
	return nil
}

// Errors, to be tested with errors.Is. The error of every failed change matches either ErrNotStored
// or ErrOutcomeUnknown.
var (
	// ErrInvalid means that the input was refused, and would be refused again. If the call was a
	// change, the error also matches ErrNotStored.
	ErrInvalid = record.ErrInvalid
	// ErrNotStored means that the change was not made.
	ErrNotStored = store.ErrNotStored
	// ErrOutcomeUnknown means that the change may or may not have been made: it was sent and no
	// answer came, or its script failed half way. Repeat the call on the same client. If the job
	// has a key of your own, the repeated call makes no second job, even if the first job has run
	// meanwhile.
	ErrOutcomeUnknown = store.ErrOutcomeUnknown
	// ErrQueueFull means that the queue's capacity leaves no room for a new job. The error also
	// matches ErrNotStored. See [Client.SetCapacity].
	ErrQueueFull = store.ErrQueueFull
	// ErrNotReplicated means that the primary made the change and too few replicas confirmed it.
	// Since a failover may undo the change, the error also matches ErrOutcomeUnknown.
	ErrNotReplicated = conn.ErrNotReplicated
)

// changeError makes the error of a failed change match ErrNotStored or ErrOutcomeUnknown. It
// returns nil for nil.
func changeError(err error) error {
	if err == nil {
		return nil
	}
	return store.ChangeError(err)
}

// DefaultQueue is the queue of a job that names none.
const DefaultQueue = "default"

// A Ref identifies a job.
type Ref struct {
	Queue string // "" is DefaultQueue
	Kind  string
	Key   string
}

func (r Ref) id() record.ID { return record.ID{Kind: r.Kind, Key: r.Key} }

// refOf returns a job's Ref. The name can be that of the job's queue, or of a part of the queue.
func refOf(queue string, id record.ID) Ref {
	return Ref{Queue: record.WholeName(queue), Kind: id.Kind, Key: id.Key}
}

func (c *Client) queue(name string) (store.Whole, error) {
	name = cmp.Or(name, DefaultQueue)
	return c.store.Whole(name), c.store.Limits.CheckQueue(name)
}

// locate validates a Ref, and returns its queue or the part of it that has the key.
func (c *Client) locate(r Ref) (*store.Queue, error) {
	limits := c.store.Limits
	queue, err := c.queue(r.Queue)
	if err := cmp.Or(limits.CheckName("kind", r.Kind), limits.CheckKey(r.Key), err); err != nil {
		return nil, err
	}
	return queue.For(r.Key), nil
}
