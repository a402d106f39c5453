package containers

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

const redisPort = "6379/tcp"

// Main is the body of an integration test's TestMain: [testredis.Main], with a
// container among the servers that it can choose from.
func Main(m *testing.M) { testredis.MainWithDocker(m, startRedis) }

func startRedis() (url string, stop func() error, err error) {
	pool, err := connect()
	if err != nil {
		return "", nil, err
	}
	name, err := redisImage.get(pool)
	if err != nil {
		return "", nil, err
	}
	container, err := run(pool, name, dockertest.RunOptions{
		// The time limit ends the container of a test binary that was killed.
		Cmd:          []string{"timeout", "3600", "redis-server", "--save", "", "--appendonly", "yes", "--appendfsync", "no", "--protected-mode", "no"},
		PortBindings: map[docker.Port][]docker.PortBinding{redisPort: {{HostIP: "127.0.0.1"}}},
	}, func(host *docker.HostConfig) { host.AutoRemove = true })
	if err != nil {
		return "", nil, err
	}
	url = "redis://" + container.GetHostPort(redisPort)
	if err := pool.Retry(func() error { return ping(url) }); err != nil {
		return "", nil, errors.Join(fmt.Errorf("reach the Redis container: %w", err), container.Close())
	}
	return url, container.Close, nil
}

func ping(url string) error {
	c, err := redis.DialURL(url, redis.DialConnectTimeout(time.Second), redis.DialReadTimeout(time.Second))
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Do("PING")
	return err
}
