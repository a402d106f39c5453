package testredis

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"slices"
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

func TestABareMachineFallsBackAndSaysSo(t *testing.T) {
	t.Setenv("DUEQ_TEST_REDIS_BIN", "")
	t.Setenv("PATH", t.TempDir())
	noEngine := func() (string, func() error, error) { return "", nil, errors.New("no engine") }
	untouchable := func() (string, func() error, error) {
		t.Error("the engine was touched")
		return noEngine()
	}

	for _, c := range []struct {
		choice              string
		container           Starter
		wantErr, wantNotice string
	}{
		{choice: "docker", container: noEngine, wantErr: "no engine"},
		{choice: "local", container: untouchable, wantErr: "install redis-server"},
		{choice: "cloud", container: untouchable, wantErr: "use local, docker, embedded, sentinel or cluster"},
		{choice: "embedded", container: untouchable},
		{choice: "", wantNotice: "using the embedded server"},
		{choice: "", container: noEngine, wantNotice: "no engine"},
		{choice: "docker", wantNotice: "is for the integration tests"},
	} {
		var notices strings.Builder
		b, err := startBackend(c.choice, c.container, &notices)
		if got := notices.String(); !strings.Contains(got, c.wantNotice) || (got == "") != (c.wantNotice == "") {
			t.Errorf("%q: the notices are %q, want %q", c.choice, got, c.wantNotice)
		}
		if (err != nil) != (c.wantErr != "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%q: got %v, want %q", c.choice, err, c.wantErr)
		}
		if err == nil {
			if err := b.stop(); err != nil || !b.embedded {
				t.Errorf("%q: embedded = %v, stop: %v", c.choice, b.embedded, err)
			}
		}
	}
}
