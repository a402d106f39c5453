// Package demo plays ten seconds in the life of a shop on real movers and
// pools, tells what happens, and checks that it is what dueq promises.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/jobs"
)

// timeLimit ends the whole demo if it gets stuck.
const timeLimit = time.Minute

// Config is the demo's settings.
type Config struct {
	// URL is the Redis to use. If it is empty, the embedded server is started.
	URL string
	// Worker is the command line of a process that calls [DoomedWorker] with a
	// client for the DUEQ_REDIS and DUEQ_NAMESPACE in its environment.
	Worker []string
	// Out receives the story and the counts.
	Out io.Writer
	// Logger is for the movers and pools.
	Logger logrus.FieldLogger
}

// Run plays the story in a namespace of its own, which it deletes afterwards,
// also when ctx ends early. It returns an error if a promise was broken.
func Run(ctx context.Context, cfg Config) (err error) {
	where := "Redis"
	if cfg.URL == "" {
		server, err := embedded.Start()
		if err != nil {
			return fmt.Errorf("start the embedded server: %w", err)
		}
		defer server.Close()
		cfg.URL, where = server.URL(), "the embedded server"
	}
	namespace := "dueq-demo-" + strings.ToLower(rand.Text()[:12])
	client, err := jobs.Open(ctx, cfg.URL, jobs.Config{Namespace: namespace, Logger: cfg.Logger})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return err
	}
	defer func() {
		if failure := admin.New(client).DeleteNamespace(context.WithoutCancel(ctx)); failure != nil {
			err = errors.Join(err, fmt.Errorf("the demo's keys remain, so delete %s:* yourself: %w", namespace, failure))
		}
	}()
	fmt.Fprintf(cfg.Out, "Ten seconds in a shop, on %s, in the throwaway namespace %s.\n", where, namespace)

	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	s := newShop(cfg, client, namespace)
	if err := s.play(limited); err != nil {
		switch {
		case ctx.Err() != nil:
			return errors.New("the demo was stopped before its end")
		case limited.Err() != nil:
			return fmt.Errorf("the story got no further within %v, so a job is stuck: --log-level debug tells more", timeLimit)
		}
		return err
	}
	if s.ledger.queues, err = admin.New(client).Queues(ctx); err != nil {
		return err
	}
	return s.ledger.report(cfg.Out)
}
