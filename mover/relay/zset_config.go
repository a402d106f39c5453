package relay

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay/internal/foreignset"
)

// ZsetConfig is the settings of a relay for a sorted set. Only Key is required.
type ZsetConfig struct {
	// Key is the set's whole name in Redis, with any prefix that the producer's client adds.
	Key string
	// Source is a client for the Redis that has the set. Default: the client that takes the jobs.
	Source *jobs.Client
	// Queue takes the jobs. Default Key.
	Queue string
	// Kind is the kind of each job whose member names no class. Default Key.
	Kind string
	// Format is how members are encoded. Default FormatAuto.
	Format Format
	// Unit is the unit of the scores. Default UnitAuto.
	Unit Unit
	// Offset is added to each score, for sets whose scores are times of creation.
	Offset time.Duration
	// NoOffset says that the scores are due times. A first start on a set whose members are all
	// overdue needs it, or an Offset.
	NoOffset bool
	// KeyFrom is the path to the job's key in a member, such as "args.order_id" or
	// "args.0". A member that has no string or number there gets its usual key.
	KeyFrom string
	// Lease is how long the other relays wait to take over from a leader that dies. Default 3 s.
	Lease time.Duration
	// OnEvent receives EventLeading, EventFollowing, and EventDead for each member that cannot be
	// read. It is called on one goroutine.
	OnEvent func(jobs.Event)
}

// newZsetRelay checks cfg and fills in its defaults.
func newZsetRelay(c *jobs.Client, cfg ZsetConfig) (*zsetRelay, error) {
	s, source := hidden.Open(c).Store, hidden.Open(cmp.Or(cfg.Source, c)).Store
	queue := cmp.Or(cfg.Queue, cfg.Key)
	reader := memberReader{format: cmp.Or(cfg.Format, FormatAuto), kind: cmp.Or(cfg.Kind, cfg.Key), limits: s.Limits}
	if cfg.KeyFrom != "" {
		reader.keyPath = strings.Split(cfg.KeyFrom, ".")
	}
	bands, knownUnit := bandsOf[cmp.Or(cfg.Unit, UnitAuto)]
	badQueue, badKind := s.Limits.CheckQueue(queue), s.Limits.CheckName("kind", reader.kind)
	if cfg.Queue == "" && strings.ContainsAny(cfg.Key, "{}") { // it could be taken for a queue with parts
		badQueue = errors.New("it holds a brace")
	}
	switch {
	case cfg.Key == "":
		return nil, record.Invalid("the set's key is empty: give the one that the producer passes to ZADD")
	case badQueue != nil && cfg.Queue == "":
		return nil, record.Invalid("the set's name cannot be its queue's too, so give one with --queue (Queue in Go): %v", badQueue)
	case badKind != nil && cfg.Kind == "":
		return nil, record.Invalid("the set's name cannot be its jobs' kind too, so give one with --kind (Kind in Go): %v", badKind)
	case badQueue != nil || badKind != nil:
		return nil, cmp.Or(badQueue, badKind)
	case !slices.Contains([]Format{FormatAuto, FormatPHP, FormatJSON, FormatText}, reader.format):
		return nil, record.Invalid("the format %q is unknown: give auto, php, json or text", cfg.Format)
	case !knownUnit:
		return nil, record.Invalid("the unit %q is unknown: give auto, s, ms, us or ns", cfg.Unit)
	case cfg.Offset < 0:
		return nil, record.Invalid("the offset is negative, so jobs would run before their scores: give how long after them")
	case slices.Contains(reader.keyPath, ""):
		return nil, record.Invalid("the path %q has an empty part: give names with dots between them, such as args.order_id", cfg.KeyFrom)
	case cfg.KeyFrom != "" && reader.format == FormatText:
		return nil, record.Invalid("text has no fields to take a key from: leave out the path, or the format")
	case s.Limits.Key < minKeyLimit:
		return nil, record.Invalid("the limit of a key is %d bytes, and a relay's keys need %d: raise it", s.Limits.Key, minKeyLimit)
	}
	set, err := foreignset.Open(source, cfg.Key, bands, cfg.Offset)
	if err != nil {
		return nil, err
	}
	shown := cfg.Key
	if !utf8.ValidString(shown) || strings.Contains(shown, "\x00") { // it goes into logs, labels and JSON
		shown = strconv.Quote(shown)
	}
	name := "zset:" + shown
	if place := placeOf(source); place != placeOf(s) {
		name += "@" + place
	}
	return &zsetRelay{
		loop: newLoop(s, s.Log.WithField("set", shown), name, cfg.Lease, cfg.OnEvent),
		set:  set, queue: destination{Whole: s.Whole(queue)}, reader: reader,
		offset: cfg.Offset, offsetIsGiven: cfg.Offset > 0 || cfg.NoOffset,
	}, nil
}

// databaseOf finds a URL's database number, in its path or its query.
var databaseOf = regexp.MustCompile(`/([1-9]\d*)(?:\?[^@]*)?$|[?&]db=([1-9]\d*)`)

// placeOf returns a store's address and database number. Sets in different places may have the same
// name, and must not share a lock.
func placeOf(s *store.Store) string {
	if found := databaseOf.FindStringSubmatch(s.URL); found != nil {
		return s.Address() + "/" + found[1] + found[2]
	}
	return s.Address()
}

// A Unit is what the scores of a sorted set count, since 1970. They may have fractions.
type Unit string

// The units.
const (
	// UnitAuto reads a score as seconds, or from 10^12 on as milliseconds. A member whose score
	// looks like another unit, or like a calendar date such as 20270502, is left in the set and
	// reported.
	UnitAuto         Unit = "auto"
	UnitSeconds      Unit = "s"
	UnitMilliseconds Unit = "ms"
	UnitMicroseconds Unit = "us"
	UnitNanoseconds  Unit = "ns"
)

var bandsOf = map[Unit][]foreignset.Band{
	UnitSeconds:      {{From: math.Inf(-1), PerSecond: 1}},
	UnitMilliseconds: {{From: math.Inf(-1), PerSecond: 1e3}},
	UnitMicroseconds: {{From: math.Inf(-1), PerSecond: 1e6}},
	UnitNanoseconds:  {{From: math.Inf(-1), PerSecond: 1e9}},
	UnitAuto: {
		{From: math.Inf(-1), PerSecond: 1}, // 0, 1 and the like mean overdue
		{From: 19000101},                   // dates, and minutes
		{From: 1e8, PerSecond: 1},          // 1973 to 5138
		{From: 1e11},                       // dates with minutes
		{From: 1e12, PerSecond: 1e3},       // 2001 to 2286
		{From: 1e13},                       // dates with seconds, and finer units
		{From: math.Inf(1)},
	},
}

// doubtOf says why some of a set's members are left in it, or returns "".
func doubtOf(v foreignset.View) string {
	if v.Doubtful == 0 {
		return ""
	}
	remedy := "if it is a calendar date, have the producer write Unix times; otherwise give --unit"
	switch score := v.FirstDoubtful; {
	case 1e15 <= score && score < 1e16:
		remedy = "if it is in microseconds, give --unit us"
	case 1e18 <= score && score < 9e18:
		remedy = "if it is in nanoseconds, give --unit ns"
	}
	return fmt.Sprintf("the score %s looks like neither seconds nor milliseconds, so its member stays in the set (%d in all): %s",
		foreignset.FormatScore(v.FirstDoubtful), v.Doubtful, remedy)
}
