package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// A Server is what one primary says of itself, and what it lets this user do.
type Server struct {
	Addr string
	// Info is the fields of INFO. It is empty if that is forbidden.
	Info map[string]string
	// Ahead is how far its clock is ahead of this host's, give or take half of
	// RoundTrip. Both are zero if TIME is forbidden.
	Ahead, RoundTrip time.Duration

	// Tried is false if commands could not be tried, and the rest is then unknown.
	Tried bool
	// Denied are the commands that the user may not run, and Missing those that the server does not have.
	Denied, Missing []string
	// NoKeys and NoChannels say that the user may not use all of the namespace's.
	NoKeys, NoChannels bool
	// Refusal is its answer to a write that it takes from no user, or "".
	Refusal string
}

// Probe examines every primary. Permissions are tried on the keys of the given queue.
func (s *Store) Probe(ctx context.Context, queue string) ([]Server, error) {
	var servers []Server
	err := s.conn.EachPrimary(ctx, func(addr string, c *conn.Conn) error {
		server := Server{Addr: addr}
		if err := server.readClock(c); err != nil && !Forbidden(err) {
			return err
		}
		text, err := redis.String(c.Do("INFO"))
		if err != nil && !answered(err) {
			return err
		}
		server.Info = infoFields(text)
		err = server.try(c, s.Queue(queue))
		servers = append(servers, server)
		return err
	})
	return servers, err
}

// Pattern matches the namespace's keys and channels.
func (s *Store) Pattern() string { return globEscaper.Replace(s.Namespace) + ":*" }

// Forbidden reports whether err means that the user may not run a command, or that it was renamed.
func Forbidden(err error) bool { return conn.Says(err, "NOPERM") || conn.Says(err, "unknown command") }

func answered(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// readClock keeps the quickest of a few readings, which is the most exact.
func (s *Server) readClock(c *conn.Conn) error {
	for range 3 {
		sent := time.Now()
		r := conn.Read(c.Do("TIME"))
		trip, theirs := max(time.Since(sent), 1), time.Unix(r.Int(), r.Int()*1000)
		if r.Err() != nil {
			return r.Err()
		}
		if s.RoundTrip == 0 || trip < s.RoundTrip {
			s.Ahead, s.RoundTrip = theirs.Sub(sent.Add(trip/2)), trip
		}
	}
	return nil
}

// trials are the commands that dueq needs, in or outside scripts. K stands for a
// key of a queue, Q for the list of queues, L for the lock, and M and P for the channels.
var trials = []string{
	"EVALSHA 0 1 K", "EVAL return 1 K", "TIME", "TYPE K", "EXISTS K", "DEL K", "UNLINK K",
	"HSET K f v", "HSETNX K f v", "HINCRBY K f 1", "HDEL K f", "HGET K f", "HMGET K f", "HGETALL K",
	"HEXISTS K f", "HKEYS K", "HLEN K", "HSCAN K 0", "HRANDFIELD K 1",
	"ZADD K 0 m", "ZREM K m", "ZREMRANGEBYRANK K 0 0", "ZCARD K", "ZCOUNT K 0 0", "ZSCORE K m",
	"ZRANGE K 0 0", "ZRANGEBYSCORE K 0 0", "ZSCAN K 0",
	"LPUSH K v", "RPUSH K v", "LPOP K", "RPOP K", "LREM K 1 v", "BRPOPLPUSH K K 1", "LLEN K", "LINDEX K 0", "LRANGE K 0 0",
	"XADD K * f v", "XTRIM K MINID 0", "XRANGE K - +", "XREVRANGE K + -",
	"SADD Q m", "SREM Q m", "SSCAN Q 0", "SET L v NX PX 1", "GET L", "PTTL L", "PEXPIRE L 1",
	"PUBLISH M v", "PUBLISH P v", "SUBSCRIBE M P",
}

// try queues every trial in a transaction, and hangs up without running it.
// Redis checks permissions as it queues, and before it looks at whose slot a
// key is in, so this works on any node and changes nothing.
func (s *Server) try(c *conn.Conn, q *Queue) error {
	if _, err := c.Do("MULTI"); answered(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer c.Do("QUIT") //nolint:errcheck // the connection is done with either way
	names := map[string]string{
		"K": q.void, "Q": q.store.queuesKey(), "L": q.store.LeaderKey(), "M": q.store.moversChannel(), "P": q.store.Namespace + ":pools",
	}
	for _, trial := range trials {
		words := strings.Fields(trial)
		for i, word := range words {
			if name, ok := names[word]; ok {
				words[i] = name
			}
		}
		_, err := c.Do(words[0], redis.Args{}.AddFlat(words[1:])...)
		if err != nil && !answered(err) {
			return err
		}
		s.note(words[0], err)
	}
	s.Tried = true
	return nil
}

// ForChannels reports whether a command only serves to cut waits short.
func ForChannels(command string) bool { return command == "PUBLISH" || command == "SUBSCRIBE" }

func (s *Server) note(command string, err error) {
	says := func(code string) bool { return conn.Says(err, code) }
	switch {
	case says("NOPERM") && says("to run the"):
		s.Denied = slices.Compact(append(s.Denied, command))
	case says("NOPERM") && ForChannels(command):
		s.NoChannels = true
	case says("NOPERM"):
		s.NoKeys = true
	case says("unknown command"):
		s.Missing = slices.Compact(append(s.Missing, command))
	case slices.ContainsFunc([]string{"OOM ", "READONLY", "MISCONF", "NOREPLICAS", "CLUSTERDOWN"}, says):
		s.Refusal = err.Error()
	case says("MOVED ") && s.Refusal == "":
		s.Refusal = "MOVED"
	}
}

// maxScanPages bounds the search for queues, to some 200,000 keys of each primary.
const maxScanPages = 200

// Unlisted searches for queues that have jobs or recurring jobs, and that the list
// of queues lacks. It also reports whether it saw every key.
func (s *Store) Unlisted(ctx context.Context) (names []string, whole bool, err error) {
	prefix := s.Namespace + ":{"
	whole = true
	err = s.conn.EachPrimary(ctx, func(_ string, c *conn.Conn) error {
		cursor := "0"
		for range maxScanPages {
			r := conn.Read(c.Do("SCAN", cursor, "MATCH", globEscaper.Replace(prefix)+"*", "COUNT", 1000))
			cursor = r.Text()
			for _, key := range r.Array().Texts() {
				name, part, _ := strings.Cut(strings.TrimPrefix(key, prefix), "}:")
				if name != "" && (part == "jobs" || part == "ticks") {
					names = append(names, name)
				}
			}
			if r.Err() != nil || cursor == "0" {
				return r.Err()
			}
		}
		whole = false
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	// The list is read last, because a new queue is listed before it has keys.
	listed, err := s.QueueNames(ctx)
	if err != nil {
		return nil, false, err
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, found := slices.BinarySearch(listed, name)
		return found
	}), whole, nil
}
