package legacy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// A zsetSystem is one of the sorted-set queues of docs/migrating.md.
type zsetSystem struct {
	name    string
	section string // its number in the guide, and for produce.php
	block   int    // which of the section's blocks of commands
	set     string
	queue   string
	list    string // where its payloads end up, if not with a script
}

var zsetSystems = []zsetSystem{
	{name: "job classes", section: "1", set: "delay_queue:close_order", queue: "orders"},
	{name: "JSON to a list", section: "2", set: "delay:order_timeout", queue: "orders", list: "queue:orders"},
	{name: "batches", section: "3", set: "order:delay_queue", queue: "orders"},
	{name: "text", section: "4", set: "tasks", queue: "tasks"},
	{name: "text to a list", section: "4", block: 1, set: "tasks", queue: "tasks", list: "task_list"},
	{name: "creation times", section: "5", set: "test_zset", queue: "orders"},
}

// A phpShop is a PHP application with its own Redis, which has a password and a database number.
type phpShop struct {
	*site
	zsetSystem
	conn redis.Conn
}

func newPHPShop(t *testing.T, system zsetSystem) *phpShop {
	t.Helper()
	dir := phpApp(t)
	if !hasPhpredis() {
		testredis.Missing(t, "phpredis (apt install php-redis)")
	}
	addr := testredis.Start(t, "--requirepass", "secret").Addr()
	s := &phpShop{site: newSiteAt(t, "redis://:secret@"+addr+"/3"), zsetSystem: system}
	s.launcher.Dir, s.launcher.Env = dir, []string{"OLD_REDIS=redis://default:secret@" + addr + "/3"}
	conn, err := redis.DialURL(s.launcher.URL, redis.DialReadTimeout(patience))
	s.must(err)
	t.Cleanup(func() { _ = conn.Close() })
	s.conn = conn
	return s
}

var hasPhpredis = sync.OnceValue(func() bool { return exec.Command("php", "--ri", "redis").Run() == nil })

// phpApp returns a copy of testdata/app, with the script from the docs as it is shipped.
func phpApp(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("php"); err != nil {
		testredis.Missing(t, "PHP 8 (apt install php-cli)")
	}
	dir := t.TempDir()
	script, err := os.ReadFile("../../docs/run-job.php")
	for _, err := range []error{
		err,
		os.CopyFS(dir, os.DirFS("testdata/app")),
		os.WriteFile(filepath.Join(dir, "run-job.php"), script, 0o600),
		harness.InstallPHP("../..", dir, "require __DIR__ . '/../classes.php';"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\r?\n(.*?)^```")
	shellWord  = regexp.MustCompile(`'[^']*'|\S+`)
)

// guideCommands returns the arguments of the dueq commands in one block of a section of the guide.
func guideCommands(t *testing.T, heading string, block int) (commands [][]string) {
	t.Helper()
	guide, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(guide), "\n## "+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) <= block {
		t.Fatalf("the guide's section %q has %d blocks of commands", heading, len(blocks))
	}
	for line := range strings.Lines(blocks[block][1]) {
		if line, ok := strings.CutPrefix(line, "dueq "); ok {
			args := shellWord.FindAllString(line, -1)
			for i := range args {
				args[i] = strings.Trim(args[i], "'")
			}
			commands = append(commands, args)
		}
	}
	return commands
}

func (s *phpShop) commands() (relay, worker []string) {
	s.t.Helper()
	both := guideCommands(s.t, s.section+".", s.block)
	if len(both) != 2 {
		s.t.Fatalf("the guide gives %q, want a relay and a worker", both)
	}
	return both[0], both[1]
}

// deploy starts two relays and three workers by the guide's commands, and waits for them.
func (s *phpShop) deploy(relayFlags ...string) (relays []*harness.Process) {
	s.t.Helper()
	relay, worker := s.commands()
	for range 2 {
		relays = append(relays, s.start(slices.Concat(relay, relayFlags)...))
	}
	for range 3 {
		s.start(worker...)
	}
	s.leading(relays)
	testredis.Eventually(s.t, "three workers have joined", func() bool { return s.info().Workers == 3 })
	return relays
}

// leading waits until one of the relays has the lock, and returns it.
func (s *phpShop) leading(relays []*harness.Process) *harness.Process {
	s.t.Helper()
	var i int
	testredis.Eventually(s.t, "a relay leads", func() bool {
		id, _ := redis.String(s.conn.Do("GET", s.launcher.Namespace+":relay:zset:"+s.set))
		i = slices.IndexFunc(relays, func(p *harness.Process) bool { return p.Running() && p.Is(id) })
		return i >= 0
	})
	return relays[i]
}

// produce runs the steps of produce.php, and returns the payloads of what they add.
func (s *phpShop) produce(steps ...string) []string {
	s.t.Helper()
	cmd := exec.CommandContext(s.ctx, "php", append([]string{"produce.php", s.section}, steps...)...)
	cmd.Dir, cmd.Env = s.launcher.Dir, append(os.Environ(), s.launcher.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("produce.php: %v\n%s", err, out)
	}
	return splitLines(out)
}

func splitLines(text []byte) []string {
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// recorded returns what the application's handlers have been given.
func recorded(t *testing.T, dir string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "handled"))
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return splitLines(text)
}

func (s *phpShop) handled() []string {
	s.t.Helper()
	if s.list == "" {
		return recorded(s.t, s.launcher.Dir)
	}
	payloads, err := redis.Strings(s.conn.Do("LRANGE", s.list, 0, -1))
	s.must(err)
	return payloads
}

func (s *phpShop) members() []string {
	s.t.Helper()
	members, err := redis.Strings(s.conn.Do("ZRANGE", s.set, 0, -1))
	s.must(err)
	return members
}

func (s *phpShop) info() admin.Queue {
	s.t.Helper()
	q, err := admin.New(s.client).Queue(s.ctx, s.queue)
	s.must(err)
	return q
}

// settle waits until the set is down to so many members, and the jobs of the others have run.
func (s *phpShop) settle(members int) {
	s.t.Helper()
	testredis.Eventually(s.t, "all that is due has been handled", func() bool {
		// In this order: a member leaves the set only after its job is stored.
		left, q := len(s.members()), s.info()
		return left <= members && q.Scheduled+q.Ready+q.Processing == 0
	})
	if left, q := len(s.members()), s.info(); left != members || q.Dead+int(q.Totals[jobs.EventFailed]) > 0 {
		s.t.Fatalf("the set has %d members, want %d; the queue is %+v", left, members, q)
	}
}

func (s *phpShop) wantSame(got, want []string) {
	s.t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if len(want) == 0 || !slices.Equal(got, want) {
		s.t.Errorf("got %d: %q\nwant %d: %q", len(got), got, len(want), want)
	}
}
