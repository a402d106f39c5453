package legacy

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

func TestTableIsTakenOver(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		t.Run("every row once", func(t *testing.T) { newSQLShop(t, server).everyRowOnce() })
		t.Run("the leader is killed", func(t *testing.T) { newSQLShop(t, server).leaderIsKilled() })
		t.Run("the guide's transactions", func(t *testing.T) { guideTransactions(t, server.NewDatabase(t)) })
	})
}

// An sqlShop is a table with two relays and three workers, whose hosts are in
// another time zone than the database.
type sqlShop struct {
	*site
	db     *testsql.Database
	redis  *testredis.Server
	relays []*harness.Process
	want   []string // a line for each row that is to be handled
	rows   int
}

func newSQLShop(t *testing.T, server *testsql.Server) *sqlShop {
	redis := testredis.Start(t)
	s := &sqlShop{site: newSiteAt(t, redis.URL()), db: server.NewDatabase(t), redis: redis}
	s.launcher.Dir, s.launcher.Env = t.TempDir(), []string{"DUEQ_DSN=" + s.db.URL, "TZ=Pacific/Auckland"}
	for range 2 {
		s.relays = append(s.relays, s.start("relay", "sql"))
	}
	for range 3 {
		s.start("worker", "--queue", "scheduled_tasks", "--with-mover", "--exec", `read -r payload; echo "$DUEQ_JOB_KIND $DUEQ_JOB_KEY $payload" >> handled`)
	}
	return s
}

// insert returns the statement that adds n rows, and the lines that handling them leaves.
func (s *sqlShop) insert(n, inSeconds int) (statement string, lines []string) {
	var values []string
	for range n {
		s.rows++
		values = append(values, fmt.Sprintf(`(%d, 'order.close', '{"order":%[1]d}', now() + INTERVAL '%d' SECOND)`, s.rows, inSeconds))
		lines = append(lines, fmt.Sprintf(`order.close %d {"order":%[1]d}`, s.rows))
	}
	return "INSERT INTO scheduled_tasks (id, task_name, payload, run_at) VALUES " + strings.Join(values, ", "), lines
}

func (s *sqlShop) add(n, inSeconds int) {
	statement, lines := s.insert(n, inSeconds)
	s.db.Exec(statement)
	s.want = append(s.want, lines...)
}

// drain waits until all wanted rows are marked and their jobs gone, and returns what was handled.
func (s *sqlShop) drain() []string {
	s.t.Helper()
	testredis.Eventually(s.t, "the rows are marked and the queue is empty", func() bool {
		if s.db.Count("executed AND executed_at IS NOT NULL") < len(s.want) {
			return false
		}
		q, err := admin.New(s.client).Queue(s.ctx, "scheduled_tasks")
		return err == nil && q.Scheduled+q.Ready+q.Processing == 0
	})
	slices.Sort(s.want)
	return slices.Sorted(slices.Values(recorded(s.t, s.launcher.Dir)))
}

func (s *sqlShop) everyRowOnce() {
	first, lines := s.insert(5, 0)
	late := s.db.Begin(first)
	undone, _ := s.insert(5, 0)
	s.must(s.db.Begin(undone).Rollback())
	future, _ := s.insert(5, 600)
	s.db.Exec(future)
	s.add(100, -60)
	s.add(50, 1)
	s.drain()

	s.must(late.Commit()) // the lowest ids come last
	s.want = append(s.want, lines...)
	if got := s.drain(); !slices.Equal(got, s.want) {
		s.t.Errorf("handled %d rows, want %d:\n%q", len(got), len(s.want), got)
	}
}

func (s *sqlShop) leaderIsKilled() {
	s.add(50, 0)
	s.drain()

	// A frozen Redis keeps the leader in the middle of a step.
	leader := s.leader()
	s.redis.Freeze()
	s.add(100, -1)
	testredis.Eventually(s.t, "a relay holds rows", func() bool {
		return s.db.Text("SELECT count(*) FROM (SELECT id FROM scheduled_tasks WHERE NOT executed FOR UPDATE SKIP LOCKED) AS free") != "100"
	})
	leader.Kill()
	if marked := s.db.Count("executed"); marked != 50 {
		s.t.Errorf("%d rows are marked, and only 50 jobs stored", marked)
	}
	s.redis.Thaw()
	s.add(50, 0)
	if got := slices.Compact(s.drain()); !slices.Equal(got, s.want) {
		s.t.Errorf("handled %d rows, want %d:\n%q", len(got), len(s.want), got)
	}
}

func (s *sqlShop) leader() *harness.Process {
	id, _ := s.redis.Do(s.t, "GET", s.launcher.Namespace+":relay:sql:scheduled_tasks:scheduled_tasks").([]byte)
	i := slices.IndexFunc(s.relays, func(p *harness.Process) bool { return p.Is(string(id)) })
	if i < 0 {
		s.t.Fatalf("the lock is held by %q", id)
	}
	return s.relays[i]
}

var sqlBlock = regexp.MustCompile("(?ms)^```sql\n(.*?)^```")

// guideTransactions checks that the guide shows the tests' schema, and runs its other SQL.
func guideTransactions(t *testing.T, db *testsql.Database) {
	guide, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	var schema bool
	var transactions [][]string
	for _, block := range sqlBlock.FindAllStringSubmatch(string(guide), -1) {
		schema = schema || block[1] == db.Pick(testsql.MySQLSchema, testsql.PostgresSchema)
		if body, ok := strings.CutPrefix(block[1], "BEGIN;\n"); ok {
			transactions = append(transactions, strings.Split(strings.TrimSuffix(body, ";\nCOMMIT;\n"), ";\n"))
		}
	}
	if !schema || len(transactions) != 2 {
		t.Fatalf("the guide shows the tests' schema: %v; and %d transactions, want 2", schema, len(transactions))
	}
	db.Exec("CREATE TABLE orders (id integer, paid boolean)",
		"ALTER TABLE scheduled_tasks "+db.Pick("AUTO_INCREMENT = 7", "ALTER id RESTART WITH 7"))
	for i, want := range []int{1, 0} {
		if err := db.Begin(transactions[i]...).Commit(); err != nil {
			t.Fatal(err)
		}
		if got := db.Count("run_at > now()"); got != want {
			t.Errorf("%d rows wait after %q", got, transactions[i])
		}
	}
}
