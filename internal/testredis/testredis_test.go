package testredis

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
)

func TestMain(m *testing.M) { Main(m) }

func TestNamespacesKeepApart(t *testing.T) {
	t.Parallel()
	mine, other := Namespace(t), Namespace(t)
	for _, key := range []string{mine + ":b", mine + ":a", other + ":c"} {
		Do(t, key, "SET", key, 1)
	}
	if got, want := Keys(t, mine), []string{mine + ":a", mine + ":b"}; !slices.Equal(got, want) {
		t.Errorf("Keys = %q, want %q", got, want)
	}
}

func TestRestartKeepsPortAndData(t *testing.T) {
	t.Parallel()
	s := Start(t, "--appendonly", "yes", "--appendfsync", "always", "--requirepass", "secret")
	s.Do(t, "SET", "k", "v")
	s.Kill()
	if _, err := do(s.URL(), "secret", "PING"); err == nil {
		t.Fatal("a killed server answered")
	}
	s.Restart()
	if got, _ := redis.String(s.Do(t, "GET", "k"), nil); got != "v" {
		t.Errorf("after the restart k = %q", got)
	}
}

func TestFrozenServerIsSilent(t *testing.T) {
	t.Parallel()
	s := Start(t)
	s.Freeze()
	Eventually(t, "PING times out", func() bool {
		c, err := redis.DialURL(s.URL(), redis.DialReadTimeout(100*time.Millisecond))
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		_, err = c.Do("PING")
		return errors.Is(err, os.ErrDeadlineExceeded)
	})
	s.Thaw()
	s.Do(t, "PING")
}

func TestCertsVerify(t *testing.T) {
	t.Parallel()
	files := Certs(t)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	ca, err := os.ReadFile(files.CA)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for _, host := range []string{"127.0.0.1", "localhost"} {
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestBareMachineFallsBackToEmbedded(t *testing.T) {
	dir := t.TempDir()
	host := "unix://" + filepath.Join(dir, "none.sock")
	if runtime.GOOS == "windows" {
		host = "tcp://127.0.0.1:" + strconv.Itoa(FreePort(t))
	}
	t.Setenv("DOCKER_HOST", host)
	t.Setenv("DOCKER_MACHINE_NAME", "")
	t.Setenv("DUEQ_TEST_REDIS_BIN", "")
	t.Setenv("PATH", dir)

	for choice, want := range map[string]string{
		"docker": "no Docker engine",
		"local":  "install redis-server",
		"cloud":  "use local, docker, embedded, sentinel or cluster",
	} {
		if _, err := startBackend(choice); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("forcing %s: got %v, want %q", choice, err, want)
		}
	}
	b, err := startBackend("")
	if err != nil {
		t.Fatal(err)
	}
	if err := b.stop(); err != nil || !b.embedded {
		t.Errorf("embedded = %v, stop: %v", b.embedded, err)
	}
}
