package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

//go:embed php
var phpScripts embed.FS

// A phpShop is the PHP side of a run: the dueq command, and scripts that use the PHP package.
type phpShop struct {
	dueq harness.Binary
	dir  string
}

// installPHP builds the command, and puts the scripts and the package under dir.
func installPHP(ctx context.Context, dir string) (*phpShop, error) {
	if _, err := exec.LookPath("php"); err != nil {
		return nil, fmt.Errorf("-php: %w", err)
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return nil, fmt.Errorf("find the PHP package (run this inside a checkout of dueq): %w", err)
	}
	shop := &phpShop{dir: filepath.Join(dir, "php")}
	shop.dueq, err = harness.Build(ctx, dir)
	return shop, errors.Join(err, os.CopyFS(dir, phpScripts), harness.InstallPHP(strings.TrimSpace(string(root)), shop.dir, ""))
}

// launcher starts a process for m. Each PHP process adds its own id to the name in JOURNAL.
func (s *phpShop) launcher(m *member, binary harness.Binary) harness.Launcher {
	journal := "JOURNAL=" + filepath.Join(m.fleet.dir, m.name())
	return harness.Launcher{Binary: binary, URL: m.url, Namespace: namespace, Dir: s.dir, Env: []string{journal}}
}

// startWorker runs `dueq worker` with resident PHP processes.
func (s *phpShop) startWorker(ctx context.Context, m *member) (err error) {
	m.process, err = s.launcher(m, s.dueq).Start("worker", "--queue=php", "--exec=exec php worker.php", "--resident")
	if err != nil {
		return err
	}
	up := fmt.Appendln(nil, "up", time.Now().UnixMicro(), 0, 0, m.process.PID(), "-")
	return errors.Join(os.WriteFile(filepath.Join(m.fleet.dir, m.journal()), up, 0o600), m.process.Await(ctx, "working"))
}

// startProducer runs `dueq serve`, and PHP scripts that call it. The member's faults hit the link
// between them as well, and that link also loses one packet in a hundred.
func (s *phpShop) startProducer(ctx context.Context, m *member, seed uint64, span time.Duration) error {
	port, err := redisproc.FreePort()
	if err != nil {
		return err
	}
	addr := fmt.Sprint("127.0.0.1:", port)
	if m.server, err = s.launcher(m, s.dueq).Start("serve", "--listen", addr); err != nil {
		return err
	}
	link, err := proxy.Start(addr)
	if err != nil {
		return err
	}
	link.Filter(func(piece []byte) bool { return len(piece) > 1<<10 || rand.IntN(100) > 0 })
	m.proxies = append(m.proxies, link)
	if err := m.server.Await(ctx, "listening"); err != nil {
		return err
	}
	php := s.launcher(m, "php")
	php.Env = append(php.Env, "DUEQ_URL=http://"+link.Addr())
	for i := range 8 { // each makes one call at a time
		if m.process, err = php.Start("producer.php", fmt.Sprint(seed), fmt.Sprint(i), fmt.Sprint(span.Seconds())); err != nil {
			return err
		}
		m.scripts = append(m.scripts, m.process)
	}
	return nil
}

// addPHP adds two workers and a producer.
func (f *fleet) addPHP(ctx context.Context, s settings, shop *phpShop) error {
	return errors.Join(
		f.addMember(ctx, "worker", shop.startWorker),
		f.addMember(ctx, "worker", shop.startWorker),
		f.addMember(ctx, "producer", func(ctx context.Context, m *member) error { return shop.startProducer(ctx, m, s.seed, s.span()) }))
}
