package containers

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

const (
	root     = "../.."
	patience = 3 * time.Minute
	// ownerLabel is on all that these tests create. Its value is the lab's name.
	ownerLabel = "dueq.test"
)

func TestMain(m *testing.M) { Main(m) }

// A lab is what one test has on the engine: a private network, and whatever it
// creates there. All of it is removed when the test ends.
type lab struct {
	t       *testing.T
	pool    *dockertest.Pool
	name    string
	labels  map[string]string
	network *dockertest.Network
	volumes []string // those that its containers have mounted, anonymous ones too
}

func needEngine(t *testing.T) *dockertest.Pool {
	t.Helper()
	choice := os.Getenv("DUEQ_TEST_REDIS")
	if choice != "" && choice != "docker" {
		t.Skipf("DUEQ_TEST_REDIS=%s leaves the Docker engine alone", choice)
	}
	harness.VisitSources(root)
	pool, err := connect()
	if err != nil {
		lacking(t, err)
	}
	return pool
}

func needImage(t *testing.T, pool *dockertest.Pool, i *image) string {
	t.Helper()
	name, err := i.get(pool)
	if err != nil {
		lacking(t, err)
	}
	return name
}

// lacking skips the test, or fails it if Docker was asked for.
func lacking(t *testing.T, err error) {
	t.Helper()
	if os.Getenv("DUEQ_TEST_REDIS") == "docker" {
		t.Fatal(err)
	}
	testredis.Missing(t, fmt.Sprintf("Docker (%v)", err))
}

func uniqueName() string { return "dueq-test-" + strings.ToLower(rand.Text()[:8]) }

func newLab(t *testing.T) *lab {
	t.Helper()
	l := &lab{t: t, pool: needEngine(t), name: uniqueName()}
	l.labels = map[string]string{ownerLabel: l.name}
	t.Cleanup(func() { wantNothingLeft(t, l.pool, ownerLabel+"="+l.name, l.volumes) })

	var err error
	l.network, err = l.pool.CreateNetwork(l.name, func(o *docker.CreateNetworkOptions) { o.Labels = l.labels })
	must(t, err)
	l.cleanup(l.network.Close)
	return l
}

func (l *lab) cleanup(remove func() error) {
	l.t.Cleanup(func() {
		if err := remove(); err != nil {
			l.t.Error(err)
		}
	})
}

// build builds cmd/dueq/Dockerfile on a base image, and returns the image's name.
func (l *lab) build(base string) string {
	l.t.Helper()
	name := l.name + ":latest"
	var log strings.Builder
	err := l.pool.Client.BuildImage(docker.BuildImageOptions{
		Name: name, ContextDir: root, Dockerfile: "cmd/dueq/Dockerfile", Context: l.t.Context(),
		BuildArgs:    []docker.BuildArg{{Name: "GO_IMAGE", Value: needImage(l.t, l.pool, goImage)}, {Name: "BASE_IMAGE", Value: base}},
		OutputStream: &log, RmTmpContainer: true, ForceRmTmpContainer: true,
	})
	if err != nil {
		l.t.Fatalf("build the image: %v\n%s", err, &log)
	}
	// Its layers stay, as the next build's cache.
	l.cleanup(func() error { return l.pool.Client.RemoveImageExtended(name, docker.RemoveImageOptions{NoPrune: true}) })
	return name
}

func (l *lab) volume() string {
	l.t.Helper()
	v, err := l.pool.Client.CreateVolume(docker.CreateVolumeOptions{Labels: l.labels})
	must(l.t, err)
	l.cleanup(func() error { return l.pool.Client.RemoveVolumeWithOptions(docker.RemoveVolumeOptions{Name: v.Name}) })
	return v.Name
}

// wantNothingLeft looks for containers, networks and volumes with a label, and for volumes by name.
func wantNothingLeft(t *testing.T, pool *dockertest.Pool, label string, volumes []string) {
	t.Helper()
	filter := map[string][]string{"label": {label}}
	containers, err := pool.Client.ListContainers(docker.ListContainersOptions{All: true, Filters: filter})
	must(t, err)
	networks, err := pool.Client.FilteredListNetworks(docker.NetworkFilterOpts{"label": {label: true}})
	must(t, err)
	labelled, err := pool.Client.ListVolumes(docker.ListVolumesOptions{Filters: filter})
	must(t, err)
	if len(containers)+len(networks)+len(labelled) > 0 {
		t.Errorf("left behind: containers %v, networks %v, volumes %v", containers, networks, labelled)
	}
	for _, name := range volumes {
		if _, err := pool.Client.InspectVolume(name); err == nil {
			t.Errorf("left behind: the volume %s", name)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// until polls cond, seldom enough not to keep the engine busy.
func until(t *testing.T, what string, cond func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for tick := time.Tick(200 * time.Millisecond); !cond(); {
		select {
		case <-tick:
		case <-ctx.Done():
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
