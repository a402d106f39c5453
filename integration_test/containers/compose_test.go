package containers

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ory/dockertest/v3/docker"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// Each Compose tool that the machine has runs the file.
func TestTheComposeFileRunsJobsOnFiveWorkers(t *testing.T) {
	needEngine(t)
	tools := slices.DeleteFunc([][]string{{"docker", "compose"}, {"docker-compose"}}, func(tool []string) bool {
		return exec.Command(tool[0], append(tool[1:], "version")...).Run() != nil
	})
	if len(tools) == 0 {
		testredis.Missing(t, "docker compose or docker-compose")
	}
	for _, tool := range tools {
		t.Run(strings.Join(tool, " "), func(t *testing.T) { runComposeFile(t, tool) })
	}
}

func runComposeFile(t *testing.T, tool []string) {
	const token, jobCount = "a-token-for-this-test", 50
	pool, project, port := needEngine(t), uniqueName(), testredis.FreePort(t)
	label := "com.docker.compose.project=" + project
	env := append(os.Environ(),
		"GO_IMAGE="+needImage(t, pool, goImage), "BASE_IMAGE="+needImage(t, pool, baseImage), "REDIS_IMAGE="+needImage(t, pool, composeRedisImage),
		"DUEQ_TOKEN="+token, fmt.Sprint("DASHBOARD_PORT=", port))
	compose := func(args ...string) string {
		t.Helper()
		cmd := exec.Command(tool[0], slices.Concat(tool[1:], []string{"-p", project, "-f", "docs/deploy/compose.yaml"}, args)...)
		cmd.Dir, cmd.Env = root, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	t.Cleanup(func() {
		compose("down", "--volumes", "--rmi", "local")
		wantNothingLeft(t, pool, label, nil)
	})

	compose("up", "--detach", "--scale", "worker=5")
	until(t, "Redis, dueq and five more workers are healthy", func() bool {
		healthy, err := pool.Client.ListContainers(docker.ListContainersOptions{Filters: map[string][]string{"label": {label}, "health": {"healthy"}}})
		must(t, err)
		return len(healthy) == 7
	})

	for i := range jobCount {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/v1/queues/default/jobs", port),
			strings.NewReader(fmt.Sprintf(`{"kind":"example.echo","key":"%d","in":"3s"}`, i)))
		must(t, err)
		request.Close = true
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusCreated {
			t.Fatalf("scheduling through the dashboard's port: %s", response.Status)
		}
	}
	// The jobs outlive Redis's container, and so are on its volume.
	compose("up", "--detach", "--force-recreate", "--no-deps", "redis")
	until(t, "the workers have run every job", func() bool {
		return strings.Count(compose("logs", "--no-color", "dueq", "worker"), "running example.echo ") >= jobCount
	})
	compose("exec", "-T", "dueq", "dueq", "doctor")
}
