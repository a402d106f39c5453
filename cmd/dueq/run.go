package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/wait"
)

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run everything that a file names, in one process",
		Long: `Apply a file, and run a mover and all that the file names. Start it on as many hosts
as you like. The keys are the names of flags, and ${NAME} comes from the environment:

  redis: ${REDIS_URL}
  queues:                  # the flags of worker, and under limit those of queue limit
    orders: {exec: php worker.php, resident: true, limit: {rate: 100/s}}
  cron:                    # cron set
    nightly: {spec: 30 3 * * *, zone: Asia/Shanghai, queue: orders, kind: report}
  mover: {keep-dead-for: 90d}
  outbox: {dsn: "${DATABASE_URL}"}    # relay outbox; also zset and sql
  serve:
    tokens:
      shop: {roles: [produce], secret: "${SHOP_TOKEN}"}

Commands run in the file's directory. SIGHUP reads the file again, and starts new
handler processes as the old ones finish their jobs.`,
		Example: "  dueq run dueq.yaml",
		Args:    exactArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r := a.newRunner(args[0], valuesOf(cmd.Flags()))
			return a.withPlan(cmd.Context(), r.path, r.given, r.run)
		},
	}
	monitorVar(cmd.Flags(), new(string))
	return cmd
}

const (
	// waitForApply is how long services wait for a file's limits to be stored while Redis is
	// unreachable. They do not wait for ever, because only one shard may be down.
	waitForApply = 15 * time.Second
	// checkAppliedEvery is how soon a file is applied again after Redis has lost its data.
	checkAppliedEvery = 30 * time.Second
)

// A runner runs what a file asks for, and follows the file when it is reloaded.
type runner struct {
	*app
	path  string
	given givenValues
	// onListen, if set, is told the address of the dashboard.
	onListen      func(addr net.Addr)
	withoutRelays bool

	hasStarted atomic.Bool
	reread     chan struct{}
	plan       *plan
	isApplied  bool
	site       site
	group      *errgroup.Group
	running    map[string]context.CancelFunc // by the id of a fileService
}

func (a *app) newRunner(path string, given givenValues) *runner {
	r := &runner{app: a, path: path, given: given, reread: make(chan struct{}, 1), running: map[string]context.CancelFunc{}}
	a.reloads.add(func() { wait.Signal(r.reread) }) // for the rest of the process's life
	return r
}

func (r *runner) run(ctx context.Context, p *plan) error {
	r.plan = p
	if err := r.listen(ctx); err != nil {
		return err
	}
	defer r.logStop(ctx)()
	r.group, ctx = errgroup.WithContext(ctx)
	p.host.stopping = ctx.Done() // a service that fails stops the others
	outages := report.NewOutages(r.log)
	for began := time.Now(); ctx.Err() == nil; {
		err, pause := r.apply(ctx), checkAppliedEvery
		if err != nil {
			pause = time.Second
		}
		if ctx.Err() == nil {
			outages.Note("apply "+r.path, err)
		}
		if !conn.Unavailable(err) || time.Since(began) > waitForApply {
			r.startAndStop(ctx)
			r.hasStarted.Store(true)
		}
		select {
		case <-r.reread:
			r.reload(ctx)
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return r.group.Wait()
}

// listen starts the servers. They start without Redis, so that they can report an outage.
func (r *runner) listen(ctx context.Context) error {
	p, monitorAddr := r.plan, r.plan.file.monitorAddr
	if p.serve != nil {
		l, err := listenGuarded(ctx, p.serve.addr, p.serve.isGuarded())
		if err != nil {
			return err
		}
		r.site.handler.Store(&p.site)
		p.host.serve(l, r.readyOnceStarted(&r.site))
		if r.announce(l); r.onListen != nil {
			r.onListen(l.Addr())
		}
		if _, port, _ := splitListen(monitorAddr); port != "0" && strings.HasSuffix(p.serve.addr, ":"+port) {
			return nil // that server has the metrics and the health checks too
		}
	}
	if monitorAddr == "" {
		return nil
	}
	l, err := listen(ctx, monitorAddr)
	if err == nil {
		r.announce(l)
		p.host.serve(l, r.readyOnceStarted(p.host.monitor.Handler()))
	}
	return err
}

// readyOnceStarted fails /readyz until the services have started, so that a rolling deploy does not
// stop the next host before this host works.
func (r *runner) readyOnceStarted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/readyz" && !r.hasStarted.Load() {
			http.Error(w, "the file has not been applied yet, so nothing runs", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// apply stores the file's settings, if they are new or if Redis has lost them.
func (r *runner) apply(ctx context.Context) error {
	operator := admin.New(r.plan.host.client)
	if r.isApplied {
		if has, err := operator.HasApplied(ctx, r.plan.settings); has || err != nil {
			return err
		}
	}
	changes, err := operator.Apply(r.asUser(ctx), r.plan.settings, false)
	for _, c := range changes {
		if c.Action != admin.Keep || err == nil {
			r.log.Info(changeText(c, false))
		}
	}
	r.isApplied = err == nil
	return err
}

// startAndStop starts the plan's services that are not running, and stops the running services that
// are not in the plan. A stopped worker finishes its jobs while its replacement already runs.
func (r *runner) startAndStop(ctx context.Context) {
	wanted, h := map[string]bool{}, r.plan.host
	for _, s := range r.plan.services {
		if wanted[s.id] = true; r.running[s.id] == nil && (!r.withoutRelays || !s.isRelay()) {
			ctx, stop := context.WithCancel(ctx)
			r.running[s.id] = stop
			r.group.Go(func() error { return s.run(ctx, h) })
		}
	}
	for id, stop := range r.running {
		if !wanted[id] {
			stop()
			delete(r.running, id)
		}
	}
}

func (r *runner) reload(ctx context.Context) {
	p, err := r.readAgain(ctx)
	if err != nil {
		r.log.WithError(err).Error("the file is refused, and the settings stay as they were")
		return
	}
	// An unchanged file is not applied again: another host may have applied a newer file.
	r.plan, r.isApplied = p, r.isApplied && p.settings.Equal(r.plan.settings)
	if p.serve != nil {
		r.site.handler.Store(&p.site)
	}
	r.log.Info("reloaded")
}

func (r *runner) readAgain(ctx context.Context) (*plan, error) {
	file, err := r.readSettingsFile(r.path, r.given)
	if err != nil {
		return nil, err
	}
	p, err := file.plan(ctx, r.plan.host)
	if err == nil && p.fixedSettings() != r.plan.fixedSettings() {
		err = errors.New("a top-level setting or the address of serve has changed, which takes a restart")
	}
	return p, err
}

// fixedSettings returns the settings that a reload cannot change, as text.
func (p *plan) fixedSettings() string {
	if p.serve == nil {
		return givenFlags(p.file.flags)
	}
	return givenFlags(p.file.flags) + " " + p.serve.addr
}
