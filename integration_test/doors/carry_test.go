package doors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
	"github.com/dueq-go/dueq/jobs/outbox"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/mover/relay"
	"github.com/dueq-go/dueq/pool"
)

func viaGo(s *site, r jobs.Request) jobs.Info {
	s.schedule(r)
	return s.get()
}

func kindOf(r jobs.Request) jobs.Kind[[]byte] {
	return jobs.Define[[]byte](r.Kind, jobs.Queue(r.Queue))
}

// optionsOf returns the options that a recurring job takes too.
func optionsOf(r jobs.Request) []jobs.Option {
	opts := []jobs.Option{jobs.JobMaxAttempts(r.MaxAttempts), jobs.Group(r.Group), jobs.Ordered(), jobs.Tag(r.Tags...), jobs.JobTimeout(r.Timeout)}
	if r.After != "" {
		opts = append(opts, jobs.After(r.After, r.AfterTimeout))
	}
	if r.Urgent {
		opts[2] = jobs.Urgent()
	}
	if r.SkipDead {
		opts = append(opts, jobs.SkipDead())
	}
	for name, value := range r.Headers {
		opts = append(opts, jobs.Header(name, value))
	}
	if r.StartWithin != 0 {
		opts = append(opts, jobs.StartWithin(r.StartWithin))
	}
	return opts
}

func viaOptions(s *site, r jobs.Request) jobs.Info {
	opts := append(optionsOf(r), jobs.Key(r.Key))
	if r.Debounce != nil {
		opts = append(opts, jobs.Debounce(r.Debounce.Quiet, r.Debounce.Most))
	} else {
		opts = append(opts, jobs.Replace(), jobs.UniqueFor(r.UniqueFor))
	}
	if r.Gather {
		opts = append(opts, jobs.Gather())
	}
	var err error
	if r.At.IsZero() {
		_, err = kindOf(r).ScheduleIn(s.t.Context(), s.client, r.In, r.Payload, opts...)
	} else {
		_, err = kindOf(r).ScheduleAt(s.t.Context(), s.client, r.At, r.Payload, append(opts, jobs.StartBy(r.StartBy))...)
	}
	s.must(err)
	return s.get()
}

func viaKit(s *site, r jobs.Request) jobs.Info {
	kit := jobstest.New(s.t, nil, jobstest.Config{Client: jobs.Config{Codec: s.codec}})
	s.use(kit.Client)
	s.schedule(r)
	return kit.Scheduled()[0]
}

func viaOutbox(s *site, r jobs.Request) jobs.Info {
	db, cfg := testsql.Start(s.t, true).NewDatabase(s.t), outbox.Config{Dialect: outbox.Postgres}
	ddl, err := cfg.DDL()
	s.must(err)
	db.Exec(ddl)
	box, err := outbox.New(s.client, cfg)
	s.must(err)
	_, err = box.In(db.DB).Schedule(s.t.Context(), r)
	s.must(cmp.Or(err, relay.DrainOutbox(s.t.Context(), s.client, db.DB, relay.OutboxConfig{})))
	return s.get()
}

// flagsOf returns the flags that a recurring job takes too.
func flagsOf(r jobs.Request) []string {
	flags := []string{"--queue", r.Queue, "--payload", string(r.Payload), "--max-attempts", strconv.Itoa(r.MaxAttempts), "--group", r.Group, "--timeout", r.Timeout.String()}
	flags = append(flags, "--urgent="+strconv.FormatBool(r.Urgent), "--ordered="+strconv.FormatBool(r.Ordered), "--skip-dead="+strconv.FormatBool(r.SkipDead))
	for name, value := range r.Headers {
		flags = append(flags, "--header", name+"="+value)
	}
	for _, tag := range r.Tags {
		flags = append(flags, "--tag", tag)
	}
	if r.After != "" {
		flags = append(flags, "--after", r.After, "--after-timeout", r.AfterTimeout.String())
	}
	if r.StartWithin != 0 {
		flags = append(flags, "--start-within", r.StartWithin.String())
	}
	return flags
}

func viaCommand(s *site, r jobs.Request) jobs.Info {
	args := append([]string{"schedule", r.Kind, "--key", r.Key}, flagsOf(r)...)
	if r.Debounce != nil {
		args = append(args, "--debounce", r.Debounce.Quiet.String(), "--debounce-most", r.Debounce.Most.String(), "--gather="+strconv.FormatBool(r.Gather))
	} else {
		args = append(args, "--replace", "--unique-for", r.UniqueFor.String())
	}
	if r.At.IsZero() {
		args = append(args, "--in", r.In.String())
	} else {
		args = append(args, "--at", r.At.Format(time.RFC3339), "--start-by", r.StartBy.Format(time.RFC3339))
	}
	s.dueq("", args...)
	return s.get()
}

// A body is the JSON of the HTTP API, and of a row to import.
type body struct {
	Spec    string    `json:"spec,omitzero"`
	Queue   string    `json:"queue,omitzero"`
	Kind    string    `json:"kind,omitzero"`
	Key     string    `json:"key,omitzero"`
	Payload string    `json:"payload,omitzero"`
	At      time.Time `json:"at,omitzero"`
	In      string    `json:"in,omitzero"`
	Replace bool      `json:"replace,omitzero"`
	view.Settings
}

func bodyOf(r jobs.Request) body {
	shape := view.RequestOf(r)
	return body{Kind: r.Kind, Key: r.Key, Payload: string(r.Payload), At: r.At, In: shape.In, Replace: r.Replace, Settings: shape.Settings}
}

func infoOf(j view.Job) jobs.Info {
	duration := func(text string) time.Duration {
		d, _ := time.ParseDuration(text) // one that is missing is 0
		return d
	}
	return jobs.Info{
		Ref: jobs.Ref(j.Ref), State: j.State, Payload: []byte(*j.Text), Due: j.Due, FirstDue: cmp.Or(j.FirstDue, j.Due),
		Settings: jobs.Settings{
			Headers: j.Headers, MaxAttempts: j.MaxAttempts, Urgent: j.Urgent, StartBy: j.StartBy, Group: j.Group, Ordered: j.Ordered, SkipDead: j.SkipDead,
			Debounce: &jobs.DebounceTimes{Quiet: duration(j.Debounce), Most: duration(j.DebounceMost)}, UniqueFor: duration(j.UniqueFor),
			Timeout: duration(j.Timeout), Gather: j.Gather, Tags: j.Tags, After: j.After, AfterTimeout: duration(j.AfterTimeout),
		},
	}
}

func viaHTTP(s *site, r jobs.Request) jobs.Info {
	s.call(http.MethodPost, "/jobs", bodyOf(r))
	var j view.Job
	s.must(json.Unmarshal(s.call(http.MethodGet, "/jobs/"+r.Kind+"/"+r.Key, body{}), &j))
	return infoOf(j)
}

func viaFind(s *site, r jobs.Request) jobs.Info {
	s.schedule(r)
	var found view.Findings
	s.must(json.Unmarshal([]byte(s.dueq("", "job", "find", r.Key, "--json")), &found))
	if len(found.Jobs) != 1 {
		s.t.Fatalf("found %+v, want one job", found.Jobs)
	}
	return infoOf(found.Jobs[0])
}

func viaImport(s *site, r jobs.Request) jobs.Info {
	row := bodyOf(r)
	row.Queue, row.Replace = r.Queue, false // a flag, for the whole file
	s.dueq(s.encode(row), "import", "-", "--replace")
	return s.get()
}

func viaExport(format string) func(*site, jobs.Request) jobs.Info {
	return func(s *site, r jobs.Request) jobs.Info {
		source := newSiteWith(s.t, s.codec)
		source.schedule(r)
		s.dueq(source.dueq("", "export", "--format", format), "import", "-", "--replace")
		return s.get()
	}
}

var everySecond = jobs.Cron{Name: "tick", Spec: "@every 1s"}

// tick runs a mover, and returns a job that everySecond made.
func (s *site) tick() (job jobs.Info) {
	s.schedule(jobs.Request{Ref: jobs.Ref{Queue: "other", Kind: "member", Key: "1"}, In: time.Hour, Settings: jobs.Settings{Tags: []string{full.After}}})
	s.background(func(ctx context.Context) error { return mover.Run(ctx, s.client, mover.Config{}) })
	testredis.Eventually(s.t, "a tick", func() bool {
		page, err := s.client.List(s.t.Context(), jobs.Filter{Queue: full.Queue, KeyPrefix: everySecond.Name + "@"}, "", 1)
		s.must(err)
		if len(page.Jobs) == 0 {
			return false
		}
		job = page.Jobs[0]
		return true
	})
	return job
}

func viaCronInGo(s *site, r jobs.Request) jobs.Info {
	_, err := kindOf(r).SetCron(s.t.Context(), s.client, everySecond, r.Payload, optionsOf(r)...)
	s.must(err)
	return s.tick()
}

func viaCronCommand(s *site, r jobs.Request) jobs.Info {
	s.dueq("", append([]string{"cron", "set", everySecond.Name, everySecond.Spec, "--kind", r.Kind}, flagsOf(r)...)...)
	return s.tick()
}

func viaCronHTTP(s *site, r jobs.Request) jobs.Info {
	b := bodyOf(r)
	b.Spec, b.Key, b.At, b.In, b.Replace, b.StartBy = everySecond.Spec, "", time.Time{}, "", false, time.Time{}
	b.Debounce, b.DebounceMost, b.UniqueFor, b.Gather = "", "", "", false
	s.call(http.MethodPut, "/cron/"+everySecond.Name, b)
	return s.tick()
}

// afterRun runs r's job at once with a handler that puts it off for an hour, and returns it as it is then.
func (s *site) afterRun(r jobs.Request, handle jobs.Handler) jobs.Info {
	r.At, r.In = time.Time{}, 0
	if r.After != "" {
		r.At = time.Now().Add(-r.AfterTimeout - time.Second)
	}
	if r.Debounce != nil {
		r.At = time.Now().Add(-r.Debounce.Quiet - time.Second)
	}
	s.schedule(r)
	var registry jobs.Registry
	kindOf(r).Handle(&registry, handle)
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &registry, pool.Config{}) })
	testredis.Eventually(s.t, "the job has run", func() bool { return time.Until(s.get().Due) > time.Minute })
	return s.get()
}

func viaRetry(s *site, r jobs.Request) jobs.Info {
	return s.afterRun(r, func(context.Context, *jobs.Job[[]byte]) error {
		return jobs.RetryAfter(time.Hour, errors.New("not yet"))
	})
}

func viaAgain(s *site, r jobs.Request) jobs.Info {
	return s.afterRun(r, func(_ context.Context, j *jobs.Job[[]byte]) error { return j.Again(time.Hour, []byte("next")) })
}
