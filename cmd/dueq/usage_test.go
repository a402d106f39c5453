package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
)

func TestBadInputStoresNothing(t *testing.T) {
	s := newShell(t)
	s.stdin = rand.Reader // endless
	for want, args := range map[string][]string{
		"--key is empty: give":       {"schedule", "k", "--key", ""},
		"--queue is empty":           {"schedule", "k", "--queue", ""},
		"the kind is empty":          {"schedule", ""},
		"the key is empty":           {"job", "cancel", "k", ""},
		"over the limit of 512":      {"schedule", "k", "--key", strings.Repeat("x", 513)},
		"payload has 1048577 bytes":  {"schedule", "k", "--payload", strings.Repeat("x", 1<<20+1)},
		"or raise --max-payload":     {"schedule", "k", "--payload-file", "-"},
		"around its number of parts": {"schedule", "k", "--queue", "a{b}"},
		"has a brace":                {"worker", "--queue", "a{b}", "--exec", "exit 0"},
		"there are no handlers":      {"worker"},
		"RFC 3339":                   {"schedule", "k", "--at", "tomorrow"},
		"a number and a unit":        {"schedule", "k", "--in", "10"},
		"needs quotes":               {"schedule", "k", "--at", "2027-05-02", "20:55:20"},
		"--at or --in, not both":     {"schedule", "k", "--in", "1m", "--at", "2027-05-02"},
		"--payload or --payload-f":   {"schedule", "k", "--payload", "", "--payload-file", "f"},
		"write name=value":           {"schedule", "k", "--header", "trace"},
		"missing KIND:":              {"schedule"},
		"missing KEY:":               {"job", "cancel", "k"},
		"1 or more":                  {"worker", "--concurrency", "0"},
		"above zero":                 {"worker", "--timeout", "-1s"},
		"give --exec too":            {"worker", "--kind", "a.*"},
		"--exec is blank":            {"worker", "--exec", " "},
		"give --in or --at":          {"job", "reschedule", "k", "1"},
		"scheduled, ready,":          {"job", "list", "--state", "done"},
		"--all needs a filter":       {"job", "cancel", "--all"},
		"give --all in place":        {"job", "cancel", "k", "1", "--dry-run"},
		"KIND KEY or --all":          {"job", "retry", "k", "1", "--all"},
		`did you mean "schedule"`:    {"shedule"},
		`did you mean "list"`:        {"worker", "lst"},
		"job needs a command":        {"job"},
		"--all if you mean it":       {"queue", "purge", "default"},
		"unknown flag":               {"mover", "--fast"},
		"bad Redis URL":              {"queue", "list", "--redis", "http://127.0.0.1"},
	} {
		if p := s.expect(exitUsage, want, args...); p.stdout.String() != "" {
			t.Errorf("%q wrote to stdout: %s", want, &p.stdout)
		}
	}
	s.expect(exitFailed, "read --payload-file", "schedule", "k", "--payload-file", filepath.Join(t.TempDir(), "absent"))
	if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); len(keys) > 0 {
		t.Errorf("stored %q", keys)
	}
}

func TestUnreachableRedisAndItsPassword(t *testing.T) {
	s := newShell(t)
	addr := fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	url := "redis://me:hunter2@" + addr
	s.env["DUEQ_REDIS"] = url
	s.env["DUEQ_REDIS_TIMEOUT"] = "1d" // a command that waited for Redis would hang the test

	worker := s.start("worker", "--exec", "exit 0", "--with-mover", "--log-level", "debug")
	worker.stderr.await(t, "cannot reach Redis at "+addr)
	for _, p := range []*process{
		worker,
		s.expect(exitFailed, "cannot reach Redis at "+addr, "schedule", "k"),
		s.expect(exitFailed, "check that it runs", "queue", "list"),
		s.expect(exitDone, "--redis", "--help"),
		s.expect(exitDone, "--redis", "worker", "--redis", url, "--help"),
		s.expect(exitDone, "--redis", "help", "worker"),
		s.expect(exitUsage, "bad Redis URL", "mover", "--redis", url+"/x"),
		s.expect(exitUsage, "unexpected argument", "mover", url),
		s.expect(exitUsage, "unknown shorthand", "mover", "-redis="+url),
	} {
		if text := p.stdout.String() + p.stderr.String(); strings.Contains(text, "hunter2") {
			t.Errorf("the password is in:\n%s", text)
		}
	}
}

func TestVariablesStandInForFlags(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_QUEUE"], s.env["DUEQ_IN"] = "mail", "2d"
	s.ok("in queue mail, due", "schedule", "k")
	s.ok("in queue other, due", "schedule", "k", "--queue", "other")
	if r := read[view.Receipt](s, "schedule", "k", "--at", "4102444800"); r.Due.Unix() != 4102444800 {
		t.Errorf("DUEQ_IN won over --at: due %v", r.Due)
	}
	s.env["DUEQ_IN"] = "soon"
	s.expect(exitUsage, "DUEQ_IN: cannot read", "schedule", "k")
}

func TestEveryCommandIsExplained(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		// The manual lists a family of commands as `dueq job find`, `show`, `list`.
		if cmd.HasParent() && !regexp.MustCompile("`"+cmd.Parent().CommandPath()+" ([^|;]*`)?"+cmd.Name()+"[` ]").Match(manual) && cmd.Name() != "help" {
			t.Errorf("docs/cli.md lacks %s", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if name := envName(f.Name); strings.HasPrefix(name, "DUEQ_JOB_") || strings.HasPrefix(name, "DUEQ_TEST_") {
				t.Errorf("%s is among the variables of --exec or of the tests", name)
			}
			if f.Usage == "" {
				t.Errorf("the help of %s does not explain --%s", cmd.CommandPath(), f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand(&app{}))
}

func TestEveryHelpShowsAnExample(t *testing.T) {
	s := newShell(t)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !cmd.Hidden {
			s.ok("\nExamples:\n  ", append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand(&app{}))
}

func TestVersion(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_VERSION"] = "1.2.3" // as a container image may set it
	s.ok("Available Commands")
	s.ok(fmt.Sprint("record format ", read[view.Build](s, "version").Format), "version")
}
