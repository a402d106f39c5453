package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
)

// A server is what one primary says of itself, and what it lets this user do.
type server struct {
	addr           string
	pattern        string // of the namespace's keys and channels
	isAlone        bool   // it is the only primary known
	allowsDataLoss bool   // the URL allows a server that can lose jobs

	info conn.Info // empty if INFO is forbidden
	// ahead is how far its clock is ahead of this host's, give or take half of
	// roundTrip. Both are zero if TIME is forbidden.
	ahead, roundTrip time.Duration

	// tried is false if commands could not be tried. The fields below are then unknown.
	tried bool
	// denied are the commands that the user may not run, and missing are the commands that the
	// server does not have.
	denied, missing []string
	// noKeys and noChannels say that the user may not use all of the namespace's keys, or all of
	// its channels.
	noKeys, noChannels bool
	// refusal is why the server refuses writes from every user, if it does.
	refusal conn.Refusal
}

// probeServers examines every primary. Permissions are tried on the keys of the given queue.
func probeServers(ctx context.Context, s *store.Store, queue string) (servers []*server, err error) {
	err = s.Conn().EachPrimary(ctx, func(addr string, c *conn.Conn) (err error) {
		srv := &server{addr: addr, pattern: s.Pattern(), allowsDataLoss: s.Conn().AllowsDataLoss()}
		if err := srv.readClock(c); err != nil && !conn.Forbidden(err) {
			return err
		}
		if srv.info, err = c.Info(); unanswered(err) {
			return err
		}
		servers = append(servers, srv)
		return srv.tryCommands(c, s.Names(queue))
	})
	return servers, err
}

// unanswered reports whether a call failed without a reply, and not with an error from Redis.
func unanswered(err error) bool {
	_, isReply := errors.AsType[redis.Error](err)
	return err != nil && !isReply
}

// readClock keeps the quickest of a few readings, which is the most exact.
func (s *server) readClock(c *conn.Conn) error {
	for range 3 {
		sent := time.Now()
		r := conn.Read(c.Do("TIME"))
		trip, theirs := max(time.Since(sent), 1), time.Unix(r.Int(), r.Int()*1000)
		if r.Err() != nil {
			return r.Err()
		}
		if s.roundTrip == 0 || trip < s.roundTrip {
			s.ahead, s.roundTrip = theirs.Sub(sent.Add(trip/2)), trip
		}
	}
	return nil
}

// trials are the commands that dueq needs, in or outside scripts. K stands for a
// key of a queue, Q for the list of queues, L for the lock, and M and P for the channels.
var trials = []string{
	"EVALSHA 0 1 K", "EVAL return 1 K", "TIME", "TYPE K", "EXISTS K", "DEL K", "UNLINK K",
	"HSET K f v", "HSETNX K f v", "HINCRBY K f 1", "HDEL K f", "HGET K f", "HMGET K f", "HGETALL K",
	"HEXISTS K f", "HKEYS K", "HLEN K", "HSTRLEN K f", "HSCAN K 0", "HRANDFIELD K 1",
	"ZADD K 0 m", "ZREM K m", "ZREMRANGEBYRANK K 0 0", "ZCARD K", "ZCOUNT K 0 0", "ZSCORE K m", "ZMSCORE K m",
	"ZRANGE K 0 0", "ZRANGEBYSCORE K 0 0", "ZRANGEBYLEX K - +", "ZLEXCOUNT K - +", "ZPOPMIN K", "ZSCAN K 0",
	"LPUSH K v", "RPUSH K v", "LPOP K", "RPOP K", "LSET K 0 v", "LREM K 1 v", "LTRIM K 0 0", "BRPOPLPUSH K K 1", "LLEN K", "LINDEX K 0", "LRANGE K 0 0", "LPOS K v",
	"SET K v", "GET K", "STRLEN K", "PERSIST K", "PEXPIREAT K 1", "SISMEMBER K m",
	"XADD K * f v", "XLEN K", "XTRIM K MINID 0", "XRANGE K - +", "XREVRANGE K + -",
	"SADD Q m", "SREM Q m", "SSCAN Q 0", "SET L v NX PX 1", "GET L", "PTTL L", "PEXPIRE L 1",
	"PUBLISH M v", "PUBLISH P v", "SUBSCRIBE M P",
}

// tryCommands queues every trial in a transaction, and hangs up without running it.
// Redis checks permissions as it queues, and before it looks at whose slot a
// key is in, so this works on any node and changes nothing.
func (s *server) tryCommands(c *conn.Conn, n store.Names) error {
	if _, err := c.Do("MULTI"); unanswered(err) {
		return err
	} else if err != nil { // MULTI is forbidden
		return nil
	}
	defer c.Do("QUIT") //nolint:errcheck // the connection is done with either way
	names := map[string]string{
		"K": n.QueueKey, "Q": n.QueueList, "L": n.Lock, "M": n.MoversChannel, "P": n.PoolsChannel,
	}
	for _, trial := range trials {
		words := strings.Fields(trial)
		for i, word := range words {
			words[i] = cmp.Or(names[word], word)
		}
		_, err := c.Do(words[0], redis.Args{}.AddFlat(words[1:])...)
		if unanswered(err) {
			return err
		}
		s.note(words[0], err)
	}
	s.tried = true
	return nil
}

// forChannels reports whether a command is for pub/sub, which dueq uses only to wake waiting
// processes sooner.
func forChannels(command string) bool { return command == "PUBLISH" || command == "SUBSCRIBE" }

// note records the server's answer to a trial.
func (s *server) note(command string, err error) {
	switch refusal := conn.RefusalOf(err); refusal {
	case conn.NoRefusal:
	case conn.CommandDenied:
		s.denied = appendNew(s.denied, command)
	case conn.AccessDenied:
		if forChannels(command) {
			s.noChannels = true
		} else {
			s.noKeys = true
		}
	case conn.UnknownCommand:
		s.missing = appendNew(s.missing, command)
	case conn.Moved: // usual in a cluster, so it must not hide another refusal
		s.refusal = cmp.Or(s.refusal, refusal)
	default:
		s.refusal = refusal
	}
}

// appendNew adds a command to a list that lacks it. Some commands have several trials.
func appendNew(commands []string, command string) []string {
	if slices.Contains(commands, command) {
		return commands
	}
	return append(commands, command)
}
