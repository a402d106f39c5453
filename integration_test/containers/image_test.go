package containers

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func TestTheImageNeedsNothingFromItsBase(t *testing.T) {
	l := newLab(t)
	image := l.build("scratch")
	_, _, env := l.redis()
	mover := l.start("mover", image, dockertest.RunOptions{Cmd: []string{"mover"}, Env: env})

	until(t, "the engine finds the mover healthy", func() bool { return mover.state(t).Health.Status == "healthy" })
	if user := mover.Container.Config.User; user != "65532:65532" {
		t.Errorf("the image runs as %q, want 65532:65532", user)
	}

	var archive bytes.Buffer
	must(t, l.pool.Client.DownloadFromContainer(mover.id, docker.DownloadFromContainerOptions{
		Path: "/etc/ssl/certs/ca-certificates.crt", OutputStream: &archive,
	}))
	file := tar.NewReader(&archive)
	_, err := file.Next()
	must(t, err)
	if pem, err := io.ReadAll(file); err != nil || !x509.NewCertPool().AppendCertsFromPEM(pem) {
		t.Errorf("the image has no CA certificates: %v", err)
	}

	mover.signal(t, docker.SIGTERM)
	mover.wantExit(t, 0)
	l.start("typo", image, dockertest.RunOptions{Cmd: []string{"mvoer"}}).wantExit(t, 2)
}

func TestAWorkerThatIsProcessOneLeavesNoZombies(t *testing.T) {
	const n = 20
	l := newLab(t)
	image := l.build(needImage(t, l.pool, baseImage))
	_, client, env := l.redis()
	// The timeout ends the shell and its children together, which makes orphans of them.
	worker := l.start("worker", image, dockertest.RunOptions{Env: env, Cmd: []string{
		"worker", "--with-mover", "--timeout", "500ms", "--max-attempts", "1", "--exec", "sleep 600 & sleep 600 & wait",
	}})

	for i := range n {
		_, err := client.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Kind: "slow", Key: fmt.Sprint(i)}})
		must(t, err)
	}
	until(t, "all jobs have timed out", func() bool { return queue(t, client).Dead == n })
	until(t, "no sleep is left, alive or as a zombie", func() bool {
		processes := worker.exec(t, "ps", "-o", "comm")
		return strings.Contains(processes, "dueq") && !strings.Contains(processes, "sleep")
	})
}

func queue(t *testing.T, client *jobs.Client) admin.Queue {
	t.Helper()
	q, err := admin.New(client).Queue(t.Context(), jobs.DefaultQueue)
	must(t, err)
	return q
}
