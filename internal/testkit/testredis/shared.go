package testredis

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

// backend is a running server or group of any sort.
type backend struct {
	url      string
	embedded bool
	stop     func() error
	client   *conn.Client // for Do and Keys
}

var shared struct {
	startContainer Starter

	once    sync.Once
	backend *backend
	err     error
}

func sharedServer(t testing.TB) *backend {
	t.Helper()
	shared.once.Do(func() {
		if shared.backend, shared.err = startBackend(os.Getenv("DUEQ_TEST_REDIS"), shared.startContainer, os.Stderr); shared.err == nil {
			var target conn.Target
			if target, shared.err = conn.Parse(shared.backend.url, nil); shared.err == nil {
				shared.backend.client = conn.New(target, patience)
			}
		}
	})
	if shared.err != nil {
		t.Fatalf("no Redis for the tests: %v", shared.err)
	}
	return shared.backend
}

func stopShared() error {
	if shared.backend == nil {
		return nil
	}
	if shared.backend.client != nil {
		shared.backend.client.Close()
	}
	return shared.backend.stop()
}

// startBackend starts the server that choice names. startContainer is nil in a
// package that has no way to Docker. Fall-backs are reported to notices.
func startBackend(choice string, startContainer Starter, notices io.Writer) (*backend, error) {
	switch choice {
	case "local":
		return startLocal()
	case "sentinel":
		return startSharedGroup(redisproc.StartSentinels)
	case "cluster":
		return startSharedGroup(redisproc.StartCluster)
	case "embedded":
		return startEmbedded()
	case "docker":
		if startContainer != nil {
			return startDocker(startContainer)
		}
		fmt.Fprintln(notices, "testredis: DUEQ_TEST_REDIS=docker is for the integration tests; this package looks for a redis-server on PATH")
		return startFirstAvailable(nil, notices)
	case "":
		return startFirstAvailable(startContainer, notices)
	default:
		return nil, fmt.Errorf("DUEQ_TEST_REDIS is %q: use local, docker, embedded, sentinel or cluster", choice)
	}
}

func startFirstAvailable(startContainer Starter, notices io.Writer) (*backend, error) {
	// A binary asked for by name is never replaced by another server.
	if _, err := binary(); err == nil || os.Getenv("DUEQ_TEST_REDIS_BIN") != "" {
		return startLocal()
	}
	if startContainer != nil {
		fmt.Fprintln(notices, "testredis: no redis-server on PATH; trying Docker")
		b, err := startDocker(startContainer)
		if err == nil {
			return b, nil
		}
		fmt.Fprintln(notices, "testredis:", err)
	}
	fmt.Fprintln(notices, "testredis: no redis-server on PATH; using the embedded server, on which some tests skip")
	return startEmbedded()
}

func startDocker(start Starter) (*backend, error) {
	url, stop, err := start()
	if err != nil {
		return nil, err
	}
	return &backend{url: url, stop: stop}, nil
}

func binary() (string, error) {
	return exec.LookPath(cmp.Or(os.Getenv("DUEQ_TEST_REDIS_BIN"), "redis-server"))
}

func startLocal() (*backend, error) {
	path, err := binary()
	if err != nil {
		return nil, fmt.Errorf("%w: install %s", err, installRedis)
	}
	s, err := redisproc.Start(path)
	if err != nil {
		return nil, err
	}
	return &backend{url: s.URL(), stop: s.Close}, nil
}

func startEmbedded() (*backend, error) {
	s, err := embedded.Start()
	if err != nil {
		return nil, err
	}
	return &backend{url: s.URL(), embedded: true, stop: func() error { s.Close(); return nil }}, nil
}
