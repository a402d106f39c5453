package doctor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// diagnoseServers checks each primary, and reports whether the queues can be read.
func diagnoseServers(ctx context.Context, s *store.Store, defaultQueue string) (found []Finding, usable bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*s.Timeout)
	defer cancel()
	if _, err := s.Now(ctx); err != nil && !conn.Forbidden(err) {
		return []Finding{checkReach.failed(err)}, false
	}
	// A user may be confined to some queues, so permissions are tried on one that exists.
	names, _ := s.QueueNames(ctx) // the checks say why this fails
	queue := append(names, defaultQueue)[0]
	servers, err := probeServers(ctx, s, queue)
	if err != nil {
		return []Finding{checkReach.failed(err)}, false
	}
	usable = true
	writable := true
	for _, srv := range servers {
		srv.isAlone = len(servers) == 1
		usable = usable && !srv.blocksJobs() && !srv.partOfCluster()
		writable = writable && (srv.refusal == conn.NoRefusal || srv.refusal == conn.Moved)
		for _, f := range []Finding{srv.reach(), srv.version(), srv.eviction(), srv.persistence(), srv.memory(), srv.permissions(), srv.clock()} {
			f.Server = srv.addr
			found = append(found, f)
		}
	}
	if usable && writable { // or else another check has said why a script would fail
		scripts := diagnoseScripts(ctx, s, queue)
		found, usable = append(found, scripts), scripts.Status == SeverityOK
	}
	return slices.Concat(found, diagnoseSentinels(ctx, s), diagnoseReplicas(ctx, s)), usable
}

// partOfCluster reports whether the URL names one node of a cluster as if it were a lone server.
func (s *server) partOfCluster() bool { return s.isAlone && s.refusal == conn.Moved }

func (s *server) number(field string) float64 {
	n, _ := strconv.ParseFloat(s.info[field], 64)
	return n
}

func unknownWithoutInfo(c check, byHand string) Finding {
	return c.unknown("the server does not tell", "allow INFO, or ask your provider: "+byHand)
}

func (s *server) reach() Finding {
	switch {
	case s.partOfCluster():
		return checkReach.problem("it is one node of a cluster", "use redis+cluster:// in the URL")
	case s.refusal == conn.ReadOnly:
		return checkReach.problem("it is a replica, and takes no writes", "put the primary in the URL, or use redis+sentinel://")
	case s.refusal == conn.TooFewReplicas:
		return checkReach.problem("it takes no writes, for want of replicas", "bring a replica back, or lower min-replicas-to-write")
	case s.refusal == conn.ClusterDown:
		return checkReach.problem("the cluster is down", "bring back the nodes that CLUSTER NODES shows as failed")
	case s.roundTrip == 0:
		return checkReach.ok("Redis answers")
	default:
		return checkReach.ok("Redis answers in " + s.roundTrip.Round(time.Microsecond).String())
	}
}

func (s *server) version() Finding {
	// Valkey gives a redis_version too: the one that it is compatible with.
	if v := s.info["valkey_version"]; v != "" {
		return checkVersion.ok("Valkey " + v)
	}
	v := s.info["redis_version"]
	var major, minor int
	if _, err := fmt.Sscanf(v, "%d.%d", &major, &minor); err != nil {
		return unknownWithoutInfo(checkVersion, "it must be Redis 6.2 or later, or Valkey")
	}
	if slices.Compare([]int{major, minor}, []int{6, 2}) < 0 {
		return checkVersion.problem("Redis "+v+" is too old", "upgrade to Redis 6.2 or later, or Valkey")
	}
	return checkVersion.ok("Redis " + v)
}

// canLoseJobs returns the finding for a server that can lose jobs, and that clients therefore refuse.
func (s *server) canLoseJobs(c check, seen, remedy string) Finding {
	if s.allowsDataLoss {
		return c.warning(seen+", which the URL allows", remedy)
	}
	return c.problem(seen+"; clients refuse to schedule on it", remedy)
}

func (s *server) eviction() Finding {
	policy := s.info["maxmemory_policy"]
	seen := "maxmemory-policy is " + policy
	switch {
	case policy == "":
		return unknownWithoutInfo(checkEviction, "maxmemory-policy must be noeviction")
	case policy == "noeviction":
		return checkEviction.ok(seen)
	case s.info.Evicts():
		evicted := textfmt.Count(int(s.number("evicted_keys")), "key")
		return s.canLoseJobs(checkEviction, seen+", so a full Redis deletes jobs; it has evicted "+evicted, conn.EvictionRemedy)
	case strings.HasPrefix(policy, "volatile"):
		return checkEviction.warning(seen+", so a full Redis can delete results and the movers' lock", conn.EvictionRemedy)
	default:
		return checkEviction.warning(seen+", so Redis would delete jobs once it is given a maxmemory", conn.EvictionRemedy)
	}
}

func (s *server) persistence() Finding {
	switch {
	case s.refusal == conn.DiskFailed, s.info["aof_last_write_status"] == "err", s.info["rdb_last_bgsave_status"] == "err":
		return checkPersistence.problem("its last write to disk failed", "make room on its disk, or mend what its log names; then, in Redis, `BGSAVE`")
	case s.info["aof_enabled"] == "":
		return unknownWithoutInfo(checkPersistence, "appendonly should be yes")
	case s.info.ForgetsAtRestart():
		return s.canLoseJobs(checkPersistence, "appendonly is off and there is no replica, so a restart loses every job that is in no snapshot", conn.PersistenceRemedy)
	case s.info["aof_enabled"] == "0":
		return checkPersistence.warning("appendonly is off, so if it restarts before a replica takes over, it empties its replicas too", conn.PersistenceRemedy)
	default:
		return checkPersistence.ok("appendonly is on")
	}
}

// The shares of its memory at which a server is running out, and as good as full.
const memoryLow, memoryFull = 0.8, 0.95

func (s *server) memory() Finding {
	const mebibyte = 1 << 20
	used := s.number("used_memory") - s.number("mem_not_counted_for_evict")
	limit, of, remedy := s.number("maxmemory"), "maxmemory", "in Redis, `CONFIG SET maxmemory` to more"
	if limit == 0 {
		limit, of, remedy = s.number("total_system_memory"), "its host's memory", "give its host more memory"
	}
	remedy += "; or make room, as with `dueq queue purge QUEUE --state dead`"
	seen := fmt.Sprintf("%.1f MiB used", used/mebibyte)
	if limit > 0 {
		seen += fmt.Sprintf(", %.0f%% of %s", 100*used/limit, of)
	}
	switch {
	case s.refusal == conn.OutOfMemory && used == 0:
		return checkMemory.problem("it is full, and refuses new jobs", "raise maxmemory; or make room, as with `dueq queue purge QUEUE --state dead`")
	case s.refusal == conn.OutOfMemory:
		return checkMemory.problem(seen+": it refuses new jobs", remedy)
	case used == 0:
		return unknownWithoutInfo(checkMemory, "a fifth of maxmemory should be free")
	case limit > 0 && used >= memoryFull*limit:
		return checkMemory.problem(seen, remedy)
	case limit > 0 && used >= memoryLow*limit:
		return checkMemory.warning(seen, remedy)
	default:
		return checkMemory.ok(seen)
	}
}

// blocksJobs reports whether the user lacks something without which no job runs.
func (s *server) blocksJobs() bool {
	return s.noKeys || slices.ContainsFunc(slices.Concat(s.denied, s.missing), func(command string) bool { return !forChannels(command) })
}

func (s *server) permissions() Finding {
	if !s.tried {
		return checkPermissions.unknown("commands cannot be tried without MULTI", "in Redis, `ACL SETUSER NAME +multi`")
	}
	// The remedy grants only what is lacking, because Redis refuses a pattern beside one that
	// covers everything.
	var lacks, rules []string
	if s.noKeys {
		lacks, rules = append(lacks, "use the keys "+s.pattern), append(rules, strconv.Quote("~"+s.pattern))
	}
	if s.noChannels {
		lacks, rules = append(lacks, "use the channels "+s.pattern), append(rules, strconv.Quote("&"+s.pattern))
	}
	if len(s.denied) > 0 {
		lacks, rules = append(lacks, "run "+someOf(s.denied)), append(rules, "+"+strings.ToLower(strings.Join(s.denied, " +")))
	}
	effect := ""
	if !s.blocksJobs() {
		effect = ", so jobs with short delays start up to a second late"
	}
	switch {
	case len(s.missing) > 0:
		return checkPermissions.finding(problemIf(s.blocksJobs()), "the server lacks "+someOf(s.missing)+effect,
			"take those out of its rename-command settings, or use a server that has them")
	case len(lacks) > 0:
		return checkPermissions.finding(problemIf(s.blocksJobs()), "the user may not "+strings.Join(lacks, ", nor ")+effect,
			"in Redis, `ACL SETUSER NAME "+strings.Join(rules, " ")+"`, and the same in its configuration")
	default:
		return checkPermissions.ok("keys, scripts and channels are allowed")
	}
}

// someOf names the first few of a list.
func someOf(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

func (s *server) clock() Finding {
	if s.roundTrip == 0 {
		return checkClock.unknown("the server does not tell its time", "allow TIME")
	}
	certain := s.ahead.Abs() - s.roundTrip/2
	if certain < time.Second {
		return checkClock.ok("within " + textfmt.FormatRounded(s.ahead.Abs()+s.roundTrip/2+time.Millisecond/2) + " of this host's")
	}
	way, effect := "ahead of", "early"
	if s.ahead < 0 {
		way, effect = "behind", "late"
	}
	return checkClock.finding(problemIf(certain >= time.Minute),
		fmt.Sprintf("%s %s this host's, so by this host jobs with a fixed time run that much %s", textfmt.FormatRounded(s.ahead.Abs()), way, effect),
		"set the clocks of both hosts by NTP")
}
