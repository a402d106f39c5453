package jobs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// finds checks that a check has a finding with the status and text, and returns it.
func (f *fixture) finds(check string, status jobs.Severity, text string) jobs.Diagnosis {
	f.Helper()
	all := must(f.c.Diagnose(f.ctx))
	at := slices.IndexFunc(all, func(d jobs.Diagnosis) bool {
		return d.Check == check && d.Status == status && strings.Contains(d.Seen, text)
	})
	if at < 0 {
		f.Fatalf("no %s of %s says %q: %+v", status, check, text, all)
	}
	if (all[at].Remedy == "") != (status == jobs.SeverityOK) {
		f.Errorf("the remedy does not fit the status: %+v", all[at])
	}
	return all[at]
}

// obey runs the Redis command that a remedy names.
func obey(t *testing.T, server *testredis.Server, d jobs.Diagnosis) {
	t.Helper()
	command := regexp.MustCompile("`([A-Z][^`]*)`").FindStringSubmatch(d.Remedy)[1]
	words := strings.Fields(strings.NewReplacer("NAME", "shop", `"`, "").Replace(command))
	server.Do(t, words[0], redis.Args{}.AddFlat(words[1:])...)
}

func onOwnServer(t *testing.T, args ...string) (*fixture, *testredis.Server) {
	t.Parallel()
	server := testredis.Start(t, args...)
	return open(t, server.URL(), jobs.Config{Timeout: patience}), server
}

func TestDiagnoseChangesNothing(t *testing.T) {
	f, server := onOwnServer(t, "--appendonly", "yes")
	for _, d := range must(f.c.Diagnose(f.ctx)) {
		if d.Status != jobs.SeverityOK || d.Sampled {
			t.Errorf("on an empty Redis: %+v", d)
		}
	}
	f.fill(jobs.Scheduled, 10)
	changes := func() string {
		return regexp.MustCompile(`rdb_changes_since_last_save:\d+`).FindString(must(redis.String(server.Do(t, "INFO"), nil)))
	}
	before := changes()
	f.finds("data", jobs.SeverityOK, "")
	if changes() != before || before == "" {
		t.Errorf("%q became %q", before, changes())
	}
}

func TestDiagnoseSettings(t *testing.T) {
	f, server := onOwnServer(t, "--maxmemory-policy", "allkeys-lru", "--maxmemory", "100mb", "--appendonly", "no")
	obey(t, server, f.finds("eviction", jobs.SeverityProblem, "allkeys-lru"))
	f.finds("eviction", jobs.SeverityOK, "noeviction")
	server.Do(t, "CONFIG", "SET", "maxmemory-policy", "volatile-ttl")
	f.finds("eviction", jobs.SeverityWarning, "lock")

	obey(t, server, f.finds("persistence", jobs.SeverityProblem, "appendonly is off"))
	f.finds("persistence", jobs.SeverityOK, "")

	server.Do(t, "CONFIG", "SET", "min-replicas-to-write", 1)
	f.finds("reachability", jobs.SeverityProblem, "for want of replicas")
	server.Do(t, "CONFIG", "SET", "min-replicas-to-write", 0)
	server.Do(t, "REPLICAOF", "127.0.0.1", testredis.FreePort(t))
	f.finds("reachability", jobs.SeverityProblem, "it is a replica")
	server.Kill()
	f.finds("reachability", jobs.SeverityProblem, "cannot reach")
}

func TestDiagnoseFailedSave(t *testing.T) {
	f, server := onOwnServer(t, "--save", "3600 1")
	obstacle := filepath.Join(server.Dir(), "dump.rdb")
	if err := os.Mkdir(obstacle, 0o700); err != nil {
		t.Fatal(err)
	}
	await := func(status string) {
		testredis.Eventually(t, "the save is "+status, func() bool {
			return strings.Contains(must(redis.String(server.Do(t, "INFO"), nil)), "rdb_last_bgsave_status:"+status)
		})
	}
	server.Do(t, "BGSAVE")
	await("err")
	d := f.finds("persistence", jobs.SeverityProblem, "disk")
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	obey(t, server, d)
	await("ok")
	f.finds("persistence", jobs.SeverityOK, "appendonly")
}

func TestDiagnoseMemory(t *testing.T) {
	f, server := onOwnServer(t)
	must(note.ScheduleMany(f.ctx, f.c, slices.Repeat([]jobs.Entry[string]{{In: time.Hour, Args: strings.Repeat("x", 1900)}}, 5000)))
	var used float64
	must(fmt.Sscan(f.finds("memory", jobs.SeverityOK, "MiB").Seen, &used))
	server.Do(t, "CONFIG", "SET", "maxmemory", int(used/0.87*(1<<20)))
	f.finds("memory", jobs.SeverityWarning, "% of maxmemory")
	server.Do(t, "CONFIG", "SET", "maxmemory", int(used/2*(1<<20)))
	f.finds("memory", jobs.SeverityProblem, "refuses new jobs")
	f.finds("permissions", jobs.SeverityOK, "")
	f.finds("data", jobs.SeverityOK, "")
	must(f.c.CancelAll(f.ctx, jobs.Filter{}))
	f.finds("memory", jobs.SeverityOK, "% of maxmemory")
}

func TestDiagnosePermissions(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	for _, c := range []struct {
		rules  string
		status jobs.Severity
		seen   string
	}{
		{"~other:* &* +@all", jobs.SeverityProblem, "use the keys"},
		{"%R~* &* +@all", jobs.SeverityProblem, "use the keys"},
		{"~* &* +@all -@scripting", jobs.SeverityProblem, "EVALSHA, EVAL"},
		{"~* &* +@all -xadd", jobs.SeverityProblem, "run XADD"},
		{"~* &* +@all -time", jobs.SeverityProblem, "run TIME"},
		{"~* resetchannels +@all", jobs.SeverityWarning, "channels"},
		{"~* &* +@all -subscribe", jobs.SeverityWarning, "run SUBSCRIBE, so"},
		{"~* &* +multi +info", jobs.SeverityProblem, " more"},
		{"~* &* +@all -multi", jobs.SeverityUnknown, "MULTI"},
	} {
		if strings.Contains(c.rules, "%") && strings.Contains(must(redis.String(server.Do(t, "INFO"), nil)), "redis_version:6") {
			continue // read-only keys came with Redis 7
		}
		server.Do(t, "ACL", redis.Args{"SETUSER", "shop", "reset", "on", ">secret"}.AddFlat(strings.Fields(c.rules))...)
		f := open(t, "redis://shop:secret@"+server.Addr(), jobs.Config{Timeout: patience})
		d := f.finds("permissions", c.status, c.seen)
		obey(t, server, d)
		f.finds("permissions", jobs.SeverityOK, "")
		f.fill(jobs.Ready, 1)
		f.drain(1)
	}
	open(t, "redis://shop:wrong@"+server.Addr(), jobs.Config{}).finds("reachability", jobs.SeverityProblem, "WRONGPASS")
}

func TestDiagnoseManagedRedis(t *testing.T) {
	t.Parallel()
	denying := testredis.Start(t)
	denying.Do(t, "ACL", "SETUSER", "shop", "on", ">secret", "~*", "&*", "+@all", "-@dangerous", "-scan")
	renaming := testredis.Start(t, "--rename-command", "INFO", "", "--rename-command", "CONFIG", "", "--rename-command", "SCAN", "")
	for _, url := range []string{"redis://shop:secret@" + denying.Addr(), renaming.URL()} {
		f := open(t, url, jobs.Config{Timeout: patience})
		var unknown []string
		for _, d := range must(f.c.Diagnose(f.ctx)) {
			if d.Status != jobs.SeverityOK {
				unknown = append(unknown, d.Check+" "+string(d.Status))
			}
		}
		if got := strings.Join(unknown, ", "); got != "version unknown, eviction unknown, persistence unknown, memory unknown, listing unknown" {
			t.Error(got)
		}
		must(f.c.Repair(f.ctx))
	}
}

func TestDiagnoseMissingCommand(t *testing.T) {
	f, _ := onOwnServer(t, "--rename-command", "BRPOPLPUSH", "")
	f.finds("permissions", jobs.SeverityProblem, "lacks BRPOPLPUSH")
}

func TestDiagnoseClock(t *testing.T) {
	t.Parallel()
	server := must(embedded.Start())
	defer server.Close()
	f := open(t, server.URL(), jobs.Config{Timeout: patience})
	f.finds("version", jobs.SeverityUnknown, "")
	server.SetTime(time.Now().Add(time.Hour))
	f.finds("clock", jobs.SeverityProblem, "ahead of")
	server.SetTime(time.Now().Add(-5 * time.Second))
	f.finds("clock", jobs.SeverityWarning, "behind")
	server.SetTime(time.Time{})
	f.finds("clock", jobs.SeverityOK, "")
}

func TestDiagnoseEveryPrimary(t *testing.T) {
	t.Parallel()
	group := testredis.StartCluster(t)
	f := open(t, group.URL(), jobs.Config{Timeout: patience})
	f.fill(jobs.Scheduled, 1)
	f.finds("listing", jobs.SeverityOK, "")
	// A replica, since it has none of the slots.
	lone := regexp.MustCompile(`@[^@/?]*`).ReplaceAllString(strings.Replace(group.URL(), "+cluster", "", 1), fmt.Sprint("@127.0.0.1:", group.Nodes[3].Port))
	open(t, lone, jobs.Config{Timeout: patience}).finds("reachability", jobs.SeverityProblem, "one node of a cluster")
	for _, node := range group.Nodes[:3] {
		must(node.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu"))
		must(node.Do("CONFIG", "SET", "maxmemory", "1gb"))
		must(node.Do("ACL", "SETUSER", "default", "-xtrim"))
		for _, d := range []jobs.Diagnosis{f.finds("eviction", jobs.SeverityProblem, "lfu"), f.finds("permissions", jobs.SeverityProblem, "XTRIM")} {
			if !strings.HasSuffix(d.Server, fmt.Sprint(":", node.Port)) {
				t.Errorf("the port is %d: %+v", node.Port, d)
			}
		}
		must(node.Do("CONFIG", "SET", "maxmemory-policy", "noeviction"))
		must(node.Do("ACL", "SETUSER", "default", "+xtrim"))
	}
}
