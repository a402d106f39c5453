package testredis

import (
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

// GroupPassword is that of the nodes of every group.
const GroupPassword = "p@ss/word"

type groupStarter func(binary string, s redisproc.Security, args ...string) (*redisproc.Group, error)

// StartSentinels runs a private Sentinel group, with passwords and TLS, until the test ends.
func StartSentinels(t testing.TB) *redisproc.Group {
	t.Helper()
	return startGroup(t, redisproc.StartSentinels, Certs(t))
}

// SentinelsOf returns a function that runs a private group of that size, with no password or TLS,
// until the test ends.
func SentinelsOf(sentinels, replicas int) func(testing.TB) *redisproc.Group {
	return func(t testing.TB) *redisproc.Group {
		t.Helper()
		g, err := redisproc.StartSentinelsOf(sentinels, replicas, needBinary(t), redisproc.Security{})
		return closeAtEnd(t, g, err)
	}
}

// StartCluster runs a private cluster, with a password and TLS, until the test ends.
func StartCluster(t testing.TB) *redisproc.Group {
	t.Helper()
	return StartClusterWith(t, Certs(t))
}

// StartClusterWith is [StartCluster] with the given certificate.
func StartClusterWith(t testing.TB, certs CertFiles) *redisproc.Group {
	t.Helper()
	return startGroup(t, redisproc.StartCluster, certs)
}

func startGroup(t testing.TB, start groupStarter, certs CertFiles) *redisproc.Group {
	t.Helper()
	path := needBinary(t)
	g, err := start(path, redisproc.Security{Password: GroupPassword, CA: certs.CA, Cert: certs.Cert, Key: certs.Key})
	return closeAtEnd(t, g, err)
}

func closeAtEnd(t testing.TB, g *redisproc.Group, err error) *redisproc.Group {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Close(); err != nil {
			t.Error(err)
		}
	})
	return g
}

func startSharedGroup(start groupStarter) (*backend, error) {
	path, err := binary()
	if err != nil {
		return nil, err
	}
	g, err := start(path, redisproc.Security{Password: GroupPassword})
	if err != nil {
		return nil, err
	}
	return &backend{url: g.URL(), stop: g.Close}, nil
}
