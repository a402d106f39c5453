package testredis

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

const (
	image, imageTag = "redis", "7.0.15-alpine"
	containerPort   = "6379/tcp"

	engineTimeout = 2 * time.Second
	// A pull that stalls is given up much sooner than one that makes progress.
	pullStallTimeout, pullTimeout = 5 * time.Second, time.Minute
)

func startDocker() (*backend, error) {
	pool, err := dockerPool()
	if err != nil {
		return nil, fmt.Errorf("no Docker engine answers (start one, or set DUEQ_TEST_REDIS to local or embedded): %w", err)
	}
	if err := pullImage(pool.Client); err != nil {
		return nil, fmt.Errorf("no image (run docker pull %s:%s): %w", image, imageTag, err)
	}
	container, err := pool.RunWithOptions(&dockertest.RunOptions{
		Repository: image,
		Tag:        imageTag,
		// The time limit removes the container of a test binary that was killed.
		Cmd:          []string{"timeout", "3600", "redis-server", "--save", "", "--dir", "/tmp", "--protected-mode", "no"},
		PortBindings: map[docker.Port][]docker.PortBinding{containerPort: {{HostIP: "127.0.0.1"}}},
	}, func(host *docker.HostConfig) {
		host.AutoRemove, host.PublishAllPorts = true, false
	})
	if err != nil {
		return nil, fmt.Errorf("start the Redis container: %w", err)
	}
	b := &backend{url: "redis://127.0.0.1:" + container.GetPort(containerPort), stop: container.Close}
	if err := pool.Retry(func() error { _, err := do(b.url, "", "PING"); return err }); err != nil {
		return nil, errors.Join(fmt.Errorf("reach the Redis container: %w", err), b.stop())
	}
	return b, nil
}

// dockerPool pings, because NewPool succeeds without an engine.
func dockerPool() (*dockertest.Pool, error) {
	pool, err := dockertest.NewPool("")
	if err != nil {
		return nil, err
	}
	pool.MaxWait = patience
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	return pool, pool.Client.PingWithContext(ctx)
}

// pullImage is here because the pull inside RunWithOptions has no time limit.
func pullImage(client *docker.Client) error {
	if _, err := client.InspectImage(image + ":" + imageTag); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	return client.PullImage(docker.PullImageOptions{
		Repository: image, Tag: imageTag, InactivityTimeout: pullStallTimeout, Context: ctx,
	}, docker.AuthConfiguration{})
}
