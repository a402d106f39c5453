// Package containers tests dueq's image and the Compose file on a Docker engine,
// and gives the other integration tests a Redis in a container. It is the only
// package that imports dockertest.
package containers

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

const (
	engineTimeout = 2 * time.Second
	// A pull that stalls is given up much sooner than one that makes progress.
	pullStallTimeout, pullTimeout = 10 * time.Second, 5 * time.Minute
)

// An image is an official image, and the stand-in for it that .ci/images makes.
type image struct {
	official, local string

	once sync.Once // a pull that failed is not tried again
	name string
	err  error
}

var (
	redisImage = &image{official: "redis:7.0", local: "dueq-local/redis:7.0"}
	// These are the defaults of the Compose file and the Dockerfile.
	composeRedisImage = &image{official: "redis:8.0", local: "dueq-local/redis:8.0"}
	goImage           = &image{official: "golang:1.26", local: "dueq-local/golang:latest"}
	baseImage         = &image{official: "busybox:1.37", local: "dueq-local/busybox:latest"}
)

// connect pings, because NewPool succeeds without an engine.
func connect() (*dockertest.Pool, error) {
	pool, err := dockertest.NewPool("")
	if err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
		defer cancel()
		err = pool.Client.PingWithContext(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("no Docker engine answers: %w", err)
	}
	return pool, nil
}

// get returns the name of the official image if the engine has it or can pull
// it, and otherwise that of the stand-in.
func (i *image) get(pool *dockertest.Pool) (string, error) {
	i.once.Do(func() { i.name, i.err = i.choose(pool) })
	return i.name, i.err
}

func (i *image) choose(pool *dockertest.Pool) (string, error) {
	if _, err := pool.Client.InspectImage(i.official); err == nil {
		return i.official, nil
	}
	// The pull inside dockertest's Run has no time limit.
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	repository, tag := docker.ParseRepositoryTag(i.official)
	pullErr := pool.Client.PullImage(docker.PullImageOptions{
		Repository: repository, Tag: tag, InactivityTimeout: pullStallTimeout, Context: ctx,
	}, docker.AuthConfiguration{})
	if pullErr == nil {
		return i.official, nil
	}
	if _, err := pool.Client.InspectImage(i.local); err != nil {
		return "", fmt.Errorf("%s cannot be pulled, and .ci/images has not made %s: %w", i.official, i.local, pullErr)
	}
	fmt.Fprintf(os.Stderr, "containers: %s cannot be pulled; using %s\n", i.official, i.local)
	return i.local, nil
}

// run starts a container of the named image, and publishes only the ports that options name.
func run(pool *dockertest.Pool, name string, options dockertest.RunOptions, more ...func(*docker.HostConfig)) (*dockertest.Resource, error) {
	options.Repository, options.Tag = docker.ParseRepositoryTag(name)
	container, err := pool.RunWithOptions(&options, append(more, func(host *docker.HostConfig) { host.PublishAllPorts = false })...)
	if err != nil {
		return nil, fmt.Errorf("start a container of %s: %w", name, err)
	}
	return container, nil
}
