package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/integration_test/internal/proxy"
)

const namespace = "chaos"

// A fleet is Redis and the processes that use it.
type fleet struct {
	node    harness.Binary
	dir     string
	redis   *servers
	members []*member

	mu      sync.Mutex
	network kind // the cut or silence that Redis is in, or ""
}

// A member is a place in the fleet, held by one process after another.
type member struct {
	fleet   *fleet
	role    string
	index   int
	launch  func(context.Context, *member) error // sets process, and returns once it is up
	url     string
	proxies []*proxy.Proxy // one for each server

	process *harness.Process
	// A PHP producer also has the HTTP API, and more scripts than one.
	server  *harness.Process
	scripts []*harness.Process
	lives   int
	network kind // its own cut or silence, guarded by fleet.mu
}

// startFleet starts Redis. The processes that are added write their journals in dir.
func startFleet(node harness.Binary, dir string, t topology) (*fleet, error) {
	redis, err := startServers(t)
	if err != nil {
		return nil, fmt.Errorf("%w (install redis-server, or name one in DUEQ_TEST_REDIS_BIN)", err)
	}
	return &fleet{node: node, dir: dir, redis: redis}, nil
}

// add adds a member whose processes are nodes.
func (f *fleet) add(ctx context.Context, role string, args ...string) error {
	return f.addMember(ctx, role, func(ctx context.Context, m *member) (err error) {
		launcher := harness.Launcher{Binary: f.node, URL: m.url, Namespace: namespace}
		if m.process, err = launcher.Start(append([]string{role, filepath.Join(f.dir, m.journal())}, args...)...); err != nil {
			return err
		}
		return m.process.Await(ctx, "up\n")
	})
}

func (f *fleet) addMember(ctx context.Context, role string, launch func(context.Context, *member) error) error {
	m := &member{fleet: f, role: role, index: len(f.all(role)) + 1, launch: launch}
	f.members = append(f.members, m)
	if err := m.connect(len(f.members)); err != nil {
		return err
	}
	return m.start(ctx)
}

// connect puts proxies between the nth member and the servers.
func (m *member) connect(n int) error {
	redis := m.fleet.redis
	if redis.topology == single {
		p, err := proxy.Start(redis.Nodes[0].Addr())
		if err == nil {
			m.url, m.proxies = p.URL(), []*proxy.Proxy{p}
		}
		return err
	}
	host := fmt.Sprintf("127.0.%d.%d", 1+n/9, 1+n%9)
	m.url = strings.ReplaceAll(redis.url, "127.0.0.1", host)
	for _, server := range slices.Concat(redis.Nodes, redis.Sentinels) {
		p, err := proxy.StartAlias(host, server.Addr())
		if err != nil {
			return err
		}
		m.proxies = append(m.proxies, p)
	}
	return nil
}

func (f *fleet) all(role string) []*member {
	var found []*member
	for _, m := range f.members {
		if m.role == role {
			found = append(found, m)
		}
	}
	return found
}

// headcount returns how many members each role has.
func (f *fleet) headcount() map[string]int {
	count := map[string]int{"redis": 1}
	for _, m := range f.members {
		count[m.role]++
	}
	return count
}

// setNetwork puts m, or Redis if m is nil, in a cut or silence; "" ends it.
// A member's network heals only when neither it nor Redis is in one.
func (f *fleet) setNetwork(m *member, k kind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	affected := []*member{m}
	if m == nil {
		f.network, affected = k, f.members
	} else {
		m.network = k
	}
	for _, m := range affected {
		for _, p := range m.proxies {
			switch cmp.Or(k, m.network, f.network) {
			case cut:
				p.Cut()
			case silence:
				p.Silence()
			default:
				p.Heal()
			}
		}
	}
}

func (f *fleet) close() error {
	var err error
	for _, m := range f.members {
		err = errors.Join(err, m.retire())
		for _, p := range m.proxies {
			p.Close()
		}
	}
	return errors.Join(err, f.redis.Close())
}

func (m *member) place() string { return fmt.Sprint(m.role, m.index) }

// name is that of the member's present process, in the fault log and of its files.
func (m *member) name() string { return fmt.Sprintf("%s.%d", m.place(), m.lives) }

func (m *member) journal() string { return m.name() + ".journal" }

func (m *member) start(ctx context.Context) error {
	if err := m.retire(); err != nil {
		return err
	}
	m.lives++
	return m.launch(ctx, m)
}

// retire kills the process if it still runs, and saves its log.
func (m *member) retire() error {
	for _, p := range append(m.scripts, m.server) {
		if p != nil {
			p.Kill()
		}
	}
	if m.process == nil {
		return nil
	}
	m.process.Kill()
	return os.WriteFile(filepath.Join(m.fleet.dir, m.name()+".log"), []byte(m.process.Stderr.String()), 0o600)
}

// alive is an error if the process has ended, so that no restart hides a crash.
func (m *member) alive() error {
	if m.process.Running() {
		return nil
	}
	return fmt.Errorf("%s ended by itself:\n%s", m.name(), m.process.Stderr.Tail(40))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// until polls done until it reports true or fails.
func until(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
	}
}
