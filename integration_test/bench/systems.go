package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// releasedCommit is the dueq that the system "released" runs.
const releasedCommit = "80de09b"

var (
	// peers are the other queues. The released commit and the floor are not among them.
	peers      = []string{"asynq", "gocraft", "bullmq"}
	allSystems = slices.Concat([]string{"dueq", "released"}, peers, []string{"floor"})
)

// prepareSystems gets the chosen systems ready, and returns those that can run here.
func (b *bench) prepareSystems() []string {
	systems := b.systems
	if slices.Contains(systems, "released") {
		if err := b.command("git", "rev-parse", "--verify", "--quiet", releasedCommit+"^{commit}"); err != nil {
			progress("leaving released out, which needs git and the commit %s: %v", releasedCommit, err)
			systems = without(systems, "released")
		} else {
			b.buildReleased()
		}
	}
	if slices.Contains(systems, "bullmq") {
		if err := b.installBullMQ(); err != nil {
			progress("leaving BullMQ out, which needs Node, npm and its registry: %v", err)
			systems = without(systems, "bullmq")
		}
	}
	return systems
}

// buildReleased builds the child program with a copy of go.mod that points at the released commit.
func (b *bench) buildReleased() {
	source, archive := filepath.Join(b.dir, "released"), filepath.Join(b.dir, "released.tar")
	check(os.Mkdir(source, 0o700))
	check(b.command("git", "-C", "../..", "archive", "-o", archive, releasedCommit))
	check(b.command("tar", "-xf", archive, "-C", source))

	for _, extension := range []string{".mod", ".sum"} {
		text, err := os.ReadFile("go" + extension)
		check(err)
		check(os.WriteFile(source+extension, text, 0o600))
	}
	modfile := source + ".mod"
	check(b.command("go", "mod", "edit", "-replace", "github.com/dueq-go/dueq="+source, modfile))
	// -trimpath lets Go reuse its cache, though the source is in a new directory on every run.
	// -mod=mod adds any module that only the released commit needs.
	check(b.command("go", "build", "-modfile", modfile, "-mod=mod", "-trimpath", "-buildvcs=false", "-o", b.program("released"), "./child"))
}

// installBullMQ gives up within seconds where the registry does not answer.
func (b *bench) installBullMQ() error {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	run := func(name string, args ...string) error {
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Dir = "bullmq"
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s %s: %w", name, args[0], err)
		}
		return nil
	}
	loads := func() bool { return run("node", "--input-type=module", "--eval", "import 'bullmq'") == nil }
	if loads() && run("npm", "ls", "--no-update-notifier") == nil {
		return nil // the wanted version is already installed
	}
	if err := run("npm", "ci", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=0", "--fetch-timeout=3000"); err != nil {
		return err
	}
	// npm can report success though its downloads failed.
	if !loads() {
		return errors.New("npm ci left no BullMQ that loads")
	}
	return nil
}

func without(systems []string, unwanted string) []string {
	return slices.DeleteFunc(slices.Clone(systems), func(s string) bool { return s == unwanted })
}
