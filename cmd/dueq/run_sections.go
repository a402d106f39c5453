package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/dueq-go/dueq/cmd/dueq/internal/yamlfile"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/mover/relay"
)

func (p *plan) readQueues(_ context.Context, queues yamlfile.Node) error {
	return queues.Each(func(n yamlfile.Node) error {
		w, hasLimit := &workerFlags{}, false
		w.cfg.Queues, w.target.secrets = []string{n.Key}, &p.secrets
		given, err := p.fill(n, w.add, yamlfile.Sections{"limit": func(limits yamlfile.Node) error {
			hasLimit = true
			return p.readLimits(n.Key, limits)
		}})
		if given != "" || !hasLimit { // a queue with nothing but limits gets no worker here
			p.services = append(p.services, fileService{w, "queue " + n.Key + given, n})
		}
		return err
	})
}

func (p *plan) readLimits(queue string, limits yamlfile.Node) error {
	for _, n := range limits.Items() {
		l := limitFlags{scope: admin.Scope{Queue: queue}}
		if _, err := p.fill(n, l.add, nil); err != nil {
			return err
		}
		to, err := l.read()
		if err == nil {
			err = p.settings.AddLimits(l.scope, to)
		}
		if err != nil {
			return errorAt(n, err)
		}
	}
	return nil
}

func (p *plan) readCrons(ctx context.Context, crons yamlfile.Node) error {
	return crons.Each(func(n yamlfile.Node) error {
		var f cronFlags
		f.cron.Name = n.Key
		if _, err := p.fill(n, f.add, yamlfile.Sections{"spec": func(n yamlfile.Node) (err error) { f.cron.Spec, err = n.Text(); return err }}); err != nil {
			return err
		} else if f.cron.Spec == "" {
			return n.Errorf("%s has no spec: give one, as in `spec: 30 3 * * *`", n.Key)
		}
		f.job.payloadFile = p.path(f.job.payloadFile)
		cron, job, err := f.read(ctx, p.host.app)
		if err == nil {
			err = p.settings.AddCron(cron, job)
		}
		return errorAt(n, err)
	})
}

// readMover puts the retention among the file's settings. It is not passed to the mover, which would
// store it again at each start.
func (p *plan) readMover(_ context.Context, n yamlfile.Node) error {
	var f moverFlags
	if _, err := p.fill(n, f.add, nil); err != nil {
		return err
	}
	cfg, m := f.config(), &moverFlags{}
	m.cfg.Lease = cfg.Lease
	p.services = append(p.services, fileService{m, "mover " + cfg.Lease.String(), n})
	return errorAt(n, p.settings.AddRetention(admin.Retention{Dead: cfg.KeepDead, DeadFor: cfg.KeepDeadFor, History: cfg.KeepHistory, HistoryFor: cfg.KeepHistoryFor}))
}

func (p *plan) readServe(_ context.Context, n yamlfile.Node) (err error) {
	s := &serveFlags{}
	if _, err := p.fill(n, s.add, yamlfile.Sections{"tokens": func(n yamlfile.Node) (err error) {
		if !n.IsText() {
			s.cfg.Tokens, err = readTokens(n)
			return err
		}
		path, err := n.Text()
		if err != nil {
			return err
		}
		if s.cfg.Tokens, err = p.host.readTokensFile(p.path(path)); errors.Is(err, fs.ErrNotExist) { // the text may be a secret
			return n.Errorf("tokens takes tokens by name, or the path of a file that has them, and there is no such file")
		}
		return err
	}}); err != nil {
		return err
	}
	p.serve, p.secrets.all, p.secrets.tokens = s, append(p.secrets.all, secretsOf(s.cfg, true)...), secretsOf(s.cfg, false)
	p.site, err = s.handler(p.host)
	return errorAt(n, cmp.Or(checkAddress(s.addr, s.isGuarded()), err))
}

func (p *plan) readOutboxes(_ context.Context, n yamlfile.Node) error {
	return p.readRelays(n, func() service { return &outboxFlags{} })
}

func (p *plan) readTables(_ context.Context, n yamlfile.Node) error {
	return p.readRelays(n, func() service { return &sqlFlags{} })
}

func (p *plan) readZsets(_ context.Context, sets yamlfile.Node) error {
	return sets.Each(func(n yamlfile.Node) error {
		return p.readRelays(n, func() service { return &zsetFlags{cfg: relay.ZsetConfig{Key: n.Key}} })
	})
}

// readRelays reads one relay, or a list of them.
func (p *plan) readRelays(relays yamlfile.Node, newRelay func() service) error {
	for _, n := range relays.Items() {
		r := newRelay()
		given, err := p.fill(n, r.add, nil)
		if err != nil {
			return err
		}
		p.services = append(p.services, fileService{r, "relay " + n.Key + given, n})
	}
	return nil
}
