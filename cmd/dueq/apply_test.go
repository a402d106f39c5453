package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
)

// file writes a file, in place of one of that name if it is a path, and returns its path.
func (s *shell) file(name, text string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.t.TempDir(), name)
	}
	testkit.Must(s.t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

const firstFile = `# the shop
queues:
  sms: {limit: {rate: 100/s, capacity: 1000}}
  hooks:
    limit:
      - {every-group: yes, concurrency: 2}
      - {group: 商家, rate: 5/m}
cron:
  nightly: {spec: 30 3 * * *, zone: Asia/Shanghai, queue: orders, kind: report, payload: '{"a":1}', tag: [x, y]}
  hourly: {spec: "@hourly", zone: UTC}
mover: {keep-dead-for: 90d}
`

func TestApplySetsAndRemovesOnlyWhatIsTheFiles(t *testing.T) {
	s := newShell(t)
	file := s.file("dueq.yaml", firstFile)
	s.ok("would set the rate of queue sms to 100/s", "apply", file, "--dry-run")
	if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); len(keys) > 0 {
		t.Fatalf("the dry run stored %q", keys)
	}
	if changes := read[[]admin.Change](s, "apply", file); len(changes) != 7 {
		t.Errorf("got %+v", changes)
	}
	s.ok("nothing to change", "apply", file)
	s.ok("2 at a time", "queue", "limit", "hooks", "--every-group")

	// Others' settings, another file's, and an emergency.
	s.ok("", "cron", "set", "theirs", "@daily", "--zone", "UTC")
	s.ok("", "apply", s.file("other.yaml", "cron: {other: {spec: '@daily', zone: UTC}}"))
	s.ok("", "queue", "limit", "sms", "--rate", "1/s", "--concurrency", "3")
	s.ok("", "cron", "pause", "nightly", "--queue", "orders")
	s.file(file, strings.Replace(firstFile, "capacity: 1000", "capacity: 2000", 1))
	s.ok("kept the rate of queue sms as somebody has changed it: 1/s", "apply", file)
	s.ok("1/s with a burst of 1, 3 at a time, a capacity of 2000", "queue", "limit", "sms")
	s.ok("it is paused", "cron", "show", "nightly", "--queue", "orders")

	s.file(file, "queues: {sms: {limit: {rate: 200/s}}}")
	s.ok("removed the recurring job nightly in queue orders", "apply", file)
	if got := s.ok("", "queue", "limit", "sms"); got != "queue sms: 200/s with a burst of 2, 3 at a time\n" {
		t.Error(got)
	}
	s.ok("no limits", "queue", "limit", "hooks", "--group", "商家")
	if crons := read[[]view.Cron](s, "cron", "list"); len(crons) != 2 || crons[0].Name != "other" || crons[1].Name != "theirs" {
		t.Errorf("got %+v", crons)
	}
	s.ok("set keep-dead-for to 30d", "activity")
	s.ok("nothing to change", "apply", file)
}

func TestAPausedCronStaysPausedInItsNewQueue(t *testing.T) {
	s := newShell(t)
	s.ok("set", "apply", s.file("dueq.yaml", "cron: {c: {spec: '@daily', zone: UTC, queue: b}}"))
	s.ok("", "cron", "pause", "c", "--queue", "b")
	for _, queue := range []string{"a", "b"} {
		s.ok("removed", "apply", s.file("dueq.yaml", "cron: {c: {spec: '@daily', zone: UTC, queue: "+queue+"}}"))
		s.ok("it is paused", "cron", "show", "c", "--queue", queue)
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	s := newShell(t)
	s.ok("set", "apply", s.file("dueq.yaml", firstFile))
	windows, wide := strings.ReplaceAll(firstFile, "\n", "\r\n"), []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	s.env["RATE"] = "100/s"
	for _, text := range []string{
		"\ufeff" + windows, string(wide), "---\n" + strings.TrimSpace(firstFile), firstFile + "---\n", strings.ReplaceAll(firstFile, "\n", "  \n\n"),
		strings.Replace(firstFile, "{rate: 100/s, capacity: 1000}", `{rate: "${RATE}", capacity: "${CAPACITY:-1000}"}`, 1),
		"x-utc: &utc {zone: UTC, spec: '@daily'}\n" + strings.Replace(firstFile, "zone: UTC}", "<<: *utc}", 1),
	} {
		s.ok("nothing to change", "apply", s.file("dueq.yaml", text))
	}
}

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	s := newShell(t)
	s.env["SECRET"] = "hunter2hunter2"
	const good = "cron: {c: {spec: '@daily', zone: UTC}}\n"
	for text, want := range map[string]string{
		"queue: {a: {exec: x}}":                             `:2: unknown key "queue": did you mean "queues"?`,
		"queues:\n  a:\n    max_attempts: 3":                `:4: unknown key "max_attempts": did you mean "max-attempts"?`,
		"queues: {a: {exec: x, rate: 1/s}}":                 `:2: unknown key "rate": here belong batch,`,
		"queues:\n  a: {exec: x, concurrency: many}":        ":3: concurrency: give a whole number",
		"queues: {a: {exec: x, resident: maybe}}":           ":2: resident takes true or false",
		"queues: {a: {exec: [php, worker.php]}}":            ":2: exec takes one value",
		"queues: {a: {exec: }}":                             ":2: exec has no value",
		"queues: [a, b]":                                    ":2: here belong keys with values",
		"queues: {a: {exec:x}}":                             `:2: put a space after "exec:"`,
		"queues:\n  a: {exec: x}\n  a: {exec: y}":           ":4: this key is on line 3 too",
		"queues:\n  a:":                                     ":3: a: there are no handlers: give one of exec,",
		"queues:\n  a: {exec: x, batch: 9, concurrency: 2}": ":3: a: batches of 9 cannot fill",
		"queues:\n  a: {webhook: 'https://a.example'}":      ":3: a: without a secret the receiver cannot tell who sent a request: set webhook-secret",
		"queues:\n  a: {limit: {rate: fast}}":               ":3: limit: cannot read the rate",
		"queues:\n  a:\n    exec: “php worker.php”":         ":4: the value of exec is in typographic quotes",
		"queues:\n\ta: {exec: x}":                           ":3: this is not YAML",
		"outbox:\n  dsn: ${DATABASE_URL}":                   ":3: the variable DATABASE_URL is not set",
		"outbox: {dsn: ${SECRET}}":                          ":2: this is not YAML",
		"outbox: {dsn: 'oracle://u:${SECRET}@db'}":          ":2: outbox: ",
		"outbox: {dsn: 'mysql://u@db/d', table: a.b.c}":     ":2: outbox: ",
		"mover: {lease: '${SECRET}'}":                       ":2: lease: ",
		"redis: 'http://:${SECRET}@db'":                     "bad Redis URL",
		"serve: {listen: ':8080'}":                          ":2: serve: listen is open to other machines, so it needs a token: give tokens",
		"serve: {tokens: hunter2hunter2}":                   ":2: tokens takes tokens by name",
		"serve: {tokens: {a: hunter2hunter2}}":              ":2: here belong keys",
		"serve: {tokens: {a: {hunter2hunter2}}}":            ":2: unknown key: here belong roles, secret",
		"serve: {tokens: {a: {secret: *hunter2hunter2}}}":   ":2: this is not YAML",
		"serve: {tokens: {a: {roles: [raed], secret: s}}}":  `:2: unknown role: did you mean "read"?`,
		"serve: {tokens: {a: {secret: '${SECRET}'}}}":       ":2: a token needs roles and a secret",
		"serve: {tokens: {a: {secret: $SECRET}}}":           ":2: no shell reads secret: write a variable as ${NAME}",
		"queues: {a: {kind: a,17}}":                         "a value with a comma needs quotes",
		"x-a: &a {<<: *a}\nmover: *a":                       "merges itself",
		"---\nmover: {}":                                    ":2: a second document",
	} {
		for _, command := range []string{"apply", "run"} {
			if command == "run" && t.Failed() {
				continue // it might not end
			}
			if p := s.expect(exitUsage, want, command, s.file("dueq.yaml", good+text)); strings.Contains(p.stderr.String(), "hunter2") {
				t.Errorf("a secret is printed: %s", &p.stderr)
			}
		}
	}
	s.expect(exitUsage, "is empty", "apply", s.file("dueq.yaml", "# nothing\n"))
	if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); len(keys) > 0 {
		t.Errorf("stored %q", keys)
	}
}

// A flag that is added to a command is a key of its section, unless it is listed here.
func TestAFileHasTheFlagsOfTheCommands(t *testing.T) {
	s := newShell(t)
	root := newRootCommand(&app{})
	for command, section := range map[string]struct{ form, without string }{
		"worker":       {"queues: {q: {%}}", "queue total weight listen with-mover mover-lease keep-dead keep-dead-for keep-history keep-history-for no-history"},
		"queue limit":  {"queues: {q: {limit: {%}}}", "new"},
		"cron set":     {"cron: {c: {%}}", "json"},
		"mover":        {"mover: {%}", "listen"},
		"serve":        {"serve: {%}", ""},
		"relay outbox": {"outbox: {%}", "listen print-ddl"},
		"relay zset":   {"zset: {z: {%}}", "listen dry-run json"},
		"relay sql":    {"sql: {%}", "listen dry-run json"},
		"":             {"%", ""},
	} {
		cmd, _, err := root.Find(strings.Fields(command))
		testkit.Must(t, err)
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			p := s.expect(exitUsage, "", "apply", s.file("dueq.yaml", strings.Replace(section.form, "%", f.Name+": []", 1)))
			if isKey := !strings.Contains(p.stderr.String(), "unknown key"); isKey == strings.Contains(" "+section.without+" ", " "+f.Name+" ") {
				t.Errorf("dueq %s --%s: %s", command, f.Name, &p.stderr)
			}
		})
	}
}

func TestTheManualsFilesAreAccepted(t *testing.T) {
	s := newShell(t)
	for _, name := range []string{"DUEQ_TOKEN", "ADMIN_TOKEN", "SHOP_TOKEN", "SUPPORT_TOKEN", "REDIS_PASSWORD"} {
		s.env[name] = "the secret of " + name
	}
	s.env["SMS_SECRET"], s.env["DATABASE_URL"] = "whsec_"+strings.Repeat("QUJD", 8), "mysql://shop@127.0.0.1/shop"
	for page, pattern := range map[string]string{
		"running.md": "(?s)```yaml\n(.*?)```", "deploy/dueq.yaml": "(?s)(.*)", "deploy/kubernetes.yaml": `(?s)dueq.yaml: \|\n(.*?)---`,
	} {
		text, err := os.ReadFile("../../docs/" + page)
		testkit.Must(t, err)
		files := regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r", ""), -1)
		if len(files) == 0 {
			t.Errorf("%s has no file", page)
		}
		for _, file := range files {
			s.ok("", "apply", s.file("dueq.yaml", file[1]), "--dry-run", "--redis", s.env["DUEQ_REDIS"])
		}
	}
}

// The text of its settings decides whether a reload restarts a service.
func TestASmallChangeOfADurationIsAChange(t *testing.T) {
	t.Parallel()
	textOf := func(timeout string) string {
		cmd := newWorkerCommand(&app{})
		testkit.Must(t, cmd.Flags().Set("timeout", timeout))
		return givenFlags(cmd.Flags())
	}
	for before, after := range map[string]string{"1h": "1h20s", "1d": "1d20m", "1.2s": "1240ms"} {
		if textOf(before) == textOf(after) {
			t.Errorf("%s and %s are both%s", before, after, textOf(after))
		}
	}
}
