package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestExecInBatches(t *testing.T) {
	s := newShell(t)
	s.needSh()
	payloads := map[string]string{"json": "{\"a\": \"<\"}\n", "bytes": "\xff", "empty": ""}
	for key, payload := range payloads {
		s.ok("created", "schedule", "k."+key, "--key", key, "--payload", payload, "--at", "2020-01-01T00:00:00Z")
	}
	worker := s.start("worker", "--batch", "3", "--batch-wait", "20m", "--exec", `cat; echo "$DUEQ_JOB_COUNT of $DUEQ_JOB_QUEUE" >&2; exit 65`)
	for key, want := range map[string]string{"json": `"payload":"{\"a\": \"<\"}\n"`, "bytes": `"payload_base64":"/w=="`, "empty": `"payload":""`} {
		if j := s.awaitState("k."+key, key, jobs.Dead); j.Error != "exit status 65: 3 of default" {
			t.Errorf("error = %q", j.Error)
		}
		job := jobs.Job[[]byte]{Ref: jobs.Ref{Queue: "default", Kind: "k." + key, Key: key}, FirstDue: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
		const line = `{"queue":"default","kind":"k.%s","key":%[1]q,"attempt":1,"max_attempts":25,"idempotency_key":%q,"due":"2020-01-01T00:00:00.000Z",%s,"headers":{}}`
		worker.stdout.await(t, fmt.Sprintf(line+"\n", key, job.IdempotencyKey(), want))
	}
}

func TestPushList(t *testing.T) {
	s := newShell(t)
	list := testredis.Namespace(t) + ":list"
	testredis.Do(t, list, "SET", list, "in the way")
	s.env["DUEQ_EXEC"], s.env["DUEQ_BATCH"] = "exit 0", "5" // the command line wins
	worker := s.start("worker", "--push-list", list, "--concurrency", "1")
	s.ok("created", "schedule", "k", "--key", "1", "--payload", "one\xff\x00", "--max-attempts", "1")
	if j := s.awaitState("k", "1", jobs.Dead); !strings.Contains(j.Error, "other than a list") {
		t.Errorf("error = %q", j.Error)
	}
	testredis.Do(t, list, "DEL", list)
	s.ok("", "job", "retry", "k", "1")
	s.ok("created", "schedule", "k", "--key", "2", "--payload", "two")
	worker.stderr.await(t, "key=2")
	if got := fmt.Sprintf("%s", testredis.Do(t, list, "LRANGE", list, 0, -1)); got != "[two one\xff\x00]" {
		t.Errorf("the list holds %q", got)
	}
}

// The members are as Sidekiq 6 and Laravel 8 write them, but for their sizes.
func TestAListGetsWholeMembersInItsConsumersOrder(t *testing.T) {
	s := newShell(t)
	set, list := s.env["DUEQ_NAMESPACE"]+":\xac\x00set", testredis.Namespace(t)+":list"
	members := []string{
		`{"retry":true,"queue":"default","class":"Close","args":[1042],"jid":"a1"}`,
		`{"class":"Close","args":["` + strings.Repeat("x", 100_000) + `"],"jid":"a2"}`,
		`{"class":"Close","args":[],"jid":"` + strings.Repeat("x", 10_000) + `"}`,
		`{"uuid":"5f1","displayName":"Close","job":"Close","data":{"order":1042},"id":"Xk3","attempts":0}`,
	}
	relay := s.start("relay", "zset", s.env["DUEQ_NAMESPACE"]+`:\xac\x00set`, "--escaped", "--offset", "0", "--queue", "default", "--kind", "k")
	relay.stderr.await(t, "empty or absent")
	for i, member := range members {
		testredis.Do(t, set, "ZADD", set, 1000+i, member)
	}
	testredis.Eventually(t, "the set is empty", func() bool { return testredis.Do(t, set, "ZCARD", set) == int64(0) })
	file := filepath.Join(t.TempDir(), "jobs.csv")
	s.ok("", "export", "--output", file)
	s.ok("4 replaced", "import", file, "--replace")

	s.start("worker", "--push-list", list, "--push-right", "--concurrency", "1")
	testredis.Eventually(t, "all are pushed", func() bool { return testredis.Do(t, list, "LLEN", list) == int64(len(members)) })
	for _, want := range members {
		if got := fmt.Sprintf("%s", testredis.Do(t, list, "LPOP", list)); got != want {
			t.Errorf("popped %.100s, want %.100s", got, want)
		}
	}
}

func TestOriginalGivesACommandTheWholeMember(t *testing.T) {
	const member = `{"class":"Close","args":[1042],"jid":"a1"}`
	for flags, want := range map[string]string{
		"":                     "<[1042]>",
		"--original":           "<" + member + ">",
		"--original --batch 1": `"payload":` + strconv.Quote(member),
	} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			s.needSh()
			set := s.env["DUEQ_NAMESPACE"] + ":set"
			testredis.Do(t, set, "ZADD", set, 1000, member)
			s.start("relay", "zset", set, "--offset", "0", "--queue", "default", "--kind", "k")
			s.start(append([]string{"worker", "--exec", `printf '<%s>' "$(cat)"`}, strings.Fields(flags)...)...).stdout.await(t, want)
		})
	}
}

func TestPushListOnAnotherRedis(t *testing.T) {
	s := newShell(t)
	other := testredis.Start(t, "--requirepass", "hunter2")
	other.Kill()
	worker := s.start("worker", "--with-mover", "--push-list", "task_list", "--push-redis", "redis://:hunter2@"+other.Addr(),
		"--redis-timeout", "500ms", "--min-backoff", "1ms", "--max-backoff", "100ms")
	s.ok("created", "schedule", "k", "--payload", "send email")
	worker.stderr.await(t, "the attempt failed")
	other.Restart()
	worker.stderr.await(t, "msg=done")
	if got := fmt.Sprintf("%s", other.Do(t, "RPOP", "task_list")); got != "send email" || strings.Contains(worker.stderr.String(), "hunter2") {
		t.Errorf("popped %q, logged %s", got, &worker.stderr)
	}
}

func TestAWebhooksIDIsThatOfTheJob(t *testing.T) {
	s := newShell(t)
	ids := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ids <- r.Header.Get("webhook-id")
		if r.Header.Get("Dueq-Job-Attempt") != "3" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	s.start("worker", "--with-mover", "--min-backoff", "2ms", "--webhook", server.URL, "--unsigned")
	var last string
	for range 2 {
		s.ok("", "schedule", "k", "--key", "1", "--replace")
		first, second, third := <-ids, <-ids, <-ids
		if first == last || second != first || third != first {
			t.Errorf("after %q came %q, %q, %q", last, first, second, third)
		}
		last = first
	}
}

func TestWrongTargets(t *testing.T) {
	s := newShell(t)
	hook := fmt.Sprintf("http://127.0.0.1:%d", testredis.FreePort(t))
	for want, args := range map[string][]string{
		"--exec or --push-list, not both":    {"--exec", "true", "--push-list", "l"},
		"--webhook or --push-list, not both": {"--webhook", hook, "--push-list", "l"},
		"a setting of --exec":                {"--push-list", "l", "--batch", "2"},
		"a setting of --batch":               {"--exec", "true", "--batch-wait", "1s"},
		"a setting of --webhook":             {"--webhook-secret", "hunter2"},
		"a setting of --push-list":           {"--exec", "true", "--push-redis", "hunter2"},
		"give 20 or more":                    {"--exec", "true", "--batch", "20", "--concurrency", "10"},
		"a setting of --resident":            {"--exec", "true", "--max-jobs", "5"},
		"--resident or --batch":              {"--exec", "true", "--resident", "--batch", "5"},
		"no status":                          {"--webhook", hook, "--unsigned", "--webhook-dead", "200"},
		"or give --unsigned":                 {"--webhook", hook},
		"URL is malformed":                   {"--webhook", "http://shop:hunter2%@127.0.0.1", "--unsigned"},
		"like https://host/path":             {"--webhook", "shop:hunter2@127.0.0.1/jobs", "--unsigned"},
		"key in base64":                      {"--webhook", hook, "--webhook-secret", "whsec_hunter2!"},
		"--push-redis: ":                     {"--push-list", "l", "--push-redis", "ftp://:hunter2@127.0.0.1"},
		"dueq's own queues":                  {"--push-list", s.env["DUEQ_NAMESPACE"] + ":{default}:ready"},
	} {
		if p := s.expect(exitUsage, want, append([]string{"worker"}, args...)...); strings.Contains(p.stderr.String(), "hunter2") {
			t.Errorf("a secret was printed: %s", &p.stderr)
		}
	}
}
