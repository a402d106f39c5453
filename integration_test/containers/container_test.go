package containers

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// A container runs on a lab's network. Its name is also its host name.
type container struct {
	*dockertest.Resource
	client *docker.Client
	id     string
	name   string
}

// start runs a container until the test ends, and shows the end of its log if the test fails.
func (l *lab) start(name, image string, options dockertest.RunOptions) *container {
	l.t.Helper()
	name = l.name + "-" + name
	options.Name, options.Hostname, options.Labels, options.NetworkID = name, name, l.labels, l.network.Network.ID
	resource, err := run(l.pool, image, options, func(host *docker.HostConfig) { host.NetworkMode = l.name })
	must(l.t, err)
	c := &container{Resource: resource, client: l.pool.Client, id: resource.Container.ID, name: name}
	for _, m := range resource.Container.Mounts {
		l.volumes = append(l.volumes, m.Name)
	}
	l.cleanup(func() error {
		if l.t.Failed() {
			var log strings.Builder
			_ = c.client.Logs(docker.LogsOptions{Container: c.id, Stderr: true, ErrorStream: &log, Tail: "15"}) // as much as can be had
			l.t.Logf("%s:\n%s", name, &log)
		}
		return c.Close()
	})
	return c
}

// redis starts a Redis that loses no confirmed write. It returns a client for
// the test, and the variable with which dueq's containers find it.
func (l *lab) redis() (server *container, client *jobs.Client, env []string) {
	l.t.Helper()
	// A port that the engine chose would change at a restart.
	port := fmt.Sprint(testredis.FreePort(l.t))
	server = l.start("redis", needImage(l.t, l.pool, redisImage), dockertest.RunOptions{
		Cmd:          []string{"redis-server", "--appendonly", "yes", "--appendfsync", "always", "--protected-mode", "no"},
		PortBindings: map[docker.Port][]docker.PortBinding{redisPort: {{HostIP: "127.0.0.1", HostPort: port}}},
	})
	url := "redis://127.0.0.1:" + port
	until(l.t, "Redis answers", func() bool { return ping(url) == nil })
	client, err := jobs.Open(l.t.Context(), url, jobs.Config{Timeout: patience})
	must(l.t, err)
	l.cleanup(client.Close)
	return server, client, []string{"DUEQ_REDIS=redis://" + server.name}
}

// stdout returns what the container has printed, each line after the time at which the engine read it.
func (c *container) stdout(t *testing.T) string {
	t.Helper()
	var out strings.Builder
	must(t, c.client.Logs(docker.LogsOptions{Container: c.id, Stdout: true, OutputStream: &out, Timestamps: true}))
	return out.String()
}

// awaitLog waits until dueq has logged text.
func (c *container) awaitLog(t *testing.T, text string) {
	t.Helper()
	until(t, c.name+" logs "+text, func() bool {
		var log strings.Builder
		must(t, c.client.Logs(docker.LogsOptions{Container: c.id, Stderr: true, OutputStream: io.Discard, ErrorStream: &log}))
		return strings.Contains(log.String(), text)
	})
}

// exec runs a command in the container that must succeed, and returns its output.
func (c *container) exec(t *testing.T, command ...string) string {
	t.Helper()
	var out strings.Builder
	code, err := c.Exec(command, dockertest.ExecOptions{StdOut: &out, StdErr: &out})
	if err != nil || code != 0 {
		t.Fatalf("%q in %s: exit %d, %v\n%s", command, c.name, code, err, &out)
	}
	return out.String()
}

func (c *container) signal(t *testing.T, s docker.Signal) {
	t.Helper()
	must(t, c.client.KillContainer(docker.KillContainerOptions{ID: c.id, Signal: s}))
}

func (c *container) state(t *testing.T) docker.State {
	t.Helper()
	inspected, err := c.client.InspectContainer(c.id)
	must(t, err)
	return inspected.State
}

func (c *container) wantExit(t *testing.T, want int) {
	t.Helper()
	until(t, c.name+" has ended", func() bool { return !c.state(t).Running })
	if got := c.state(t).ExitCode; got != want {
		t.Errorf("%s exited with %d, want %d", c.name, got, want)
	}
}

// owns reports whether a mover's or pool's id, host-pid-random, is from this container.
func (c *container) owns(id string) bool { return strings.HasPrefix(id, c.name+"-") }
