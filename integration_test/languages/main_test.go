package languages

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
)

const (
	patience = 3 * time.Minute
	token    = "the-token-of-the-shop"
)

var dueq harness.Binary

func TestMain(m *testing.M) {
	if os.Getenv(beGoWorker) != "" {
		log.Fatal(runGoWorker())
	}
	// These tests mostly wait. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	dueq = harness.MustBuild(harness.Command)
	testredis.Main(m)
}

var visitSources = sync.OnceFunc(func() {
	harness.VisitSources("../..")
	for _, pattern := range []string{"../../jobs/p*/*/*.p*", "../../jobs/php/src/*/*"} { // they are read, not built
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			_, _ = os.Stat(file)
		}
	}
})

// A shop is one test's namespace, and an application in a directory of its own.
type shop struct {
	t        *testing.T
	ctx      context.Context
	client   *jobs.Client
	launcher harness.Launcher
	url      string // of the API, once it is served
}

// newShop copies the application in testdata/app.
func newShop(t *testing.T, app string) *shop {
	t.Helper()
	t.Parallel()
	if runtime.GOOS == "windows" {
		testredis.Missing(t, "a Unix shell")
	}
	visitSources()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &shop{t: t, ctx: ctx, launcher: harness.Launcher{Binary: dueq, URL: testredis.URL(t), Namespace: testredis.Namespace(t), Dir: t.TempDir()}}
	s.client = testkit.Open(t, s.launcher.URL, jobs.Config{Namespace: s.launcher.Namespace})
	if app != "" {
		s.must(os.CopyFS(s.launcher.Dir, os.DirFS("testdata/"+app)))
	}
	return s
}

func (s *shop) must(err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

// need skips the test unless a command succeeds.
func (s *shop) need(what, command string) {
	s.t.Helper()
	if exec.CommandContext(s.ctx, "sh", "-c", command).Run() != nil {
		testredis.Missing(s.t, what)
	}
}

func (s *shop) setenv(variables ...string) { s.launcher.Env = append(s.launcher.Env, variables...) }

// sh runs a command in the application's directory. It must succeed.
func (s *shop) sh(command string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.ctx, "sh", "-c", command)
	cmd.Dir, cmd.Env = s.launcher.Dir, append(os.Environ(), s.launcher.Env...)
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		s.t.Fatalf("%s: %v\n%s%s", command, err, out, failed.Stderr)
	}
	s.must(err)
	return strings.TrimSpace(string(out))
}

func (s *shop) start(args ...string) *harness.Process {
	s.t.Helper()
	return s.launcher.StartFor(s.t, args...)
}

// dueq runs a command of dueq that must succeed.
func (s *shop) dueq(args ...string) string {
	s.t.Helper()
	p, err := s.launcher.Run(s.ctx, args...)
	s.must(err)
	return p.Stdout.String()
}

var address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// run starts `dueq run` on a file with more sections, and gives the application the API's address and a token.
func (s *shop) run(sections string) *harness.Process {
	s.t.Helper()
	file := "serve: {listen: '127.0.0.1:0', tokens: {shop: {roles: [produce, read], secret: " + token + "}}}\n" + sections
	s.must(os.WriteFile(filepath.Join(s.launcher.Dir, "dueq.yaml"), []byte(file), 0o600))
	p := s.start("run", "dueq.yaml")
	s.must(p.Await(s.ctx, "http://127.0.0.1:"))
	s.url = address.FindString(p.Stderr.String())
	s.setenv("DUEQ_URL="+s.url, "DUEQ_TOKEN="+token)
	return p
}

// useDatabase gives the application a database with an outbox.
func (s *shop) useDatabase(server *testsql.Server) *testsql.Database {
	s.t.Helper()
	db, driver := server.NewDatabase(s.t), server.Pick("mysql", "postgres")
	db.Exec(s.dueq("relay", "outbox", "--print-ddl", driver))
	_, port, _ := strings.Cut(db.Addr(), ":")
	s.setenv("DB_DRIVER="+driver, "DB_PORT="+port, "DB_NAME="+db.Name, "DB_PASSWORD="+testsql.Password, "DB_URL="+db.URL)
	return db
}

// noted returns the words that handlers have noted for a key, in the file named log.
func (s *shop) noted(key string) string {
	text, _ := os.ReadFile(filepath.Join(s.launcher.Dir, "log"))
	var words []string
	for line := range strings.Lines(string(text)) {
		if word, ok := strings.CutPrefix(strings.TrimSpace(line), key+" "); ok {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// awaitNoted waits until a key has as many words as wanted, and checks them.
func (s *shop) awaitNoted(key, want string) {
	s.t.Helper()
	testredis.Eventually(s.t, key+" has noted "+want, func() bool { return len(strings.Fields(s.noted(key))) >= len(strings.Fields(want)) })
	s.same(key, s.noted(key), want)
}

func (s *shop) same(what, got, want string) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// awaitJob waits until the key's job is as wanted. One that has ended has no state.
func (s *shop) awaitJob(job jobs.Ref, state jobs.State) (info jobs.Info) {
	s.t.Helper()
	testredis.Eventually(s.t, job.Key+" is "+string(state), func() bool {
		var err error
		info, _, err = s.client.Get(s.ctx, job)
		return err == nil && info.State == state
	})
	return info
}
