# Redis, a mover, workers and the dashboard. From the root of a checkout:
#
#   export DUEQ_TOKEN=$(openssl rand -hex 16)
#   docker compose -f docs/deploy/compose.yaml up --scale worker=5
#
# The dashboard is then at http://localhost:8080, and its token is DUEQ_TOKEN.

x-dueq: &dueq
  build:
    context: ../..
    dockerfile: cmd/dueq/Dockerfile
    args:
      GO_IMAGE: ${GO_IMAGE:-golang:1.26}
      BASE_IMAGE: ${BASE_IMAGE:-busybox:1.37}
  environment:
    DUEQ_REDIS: redis://redis:6379
  # Only so that Redis is the last to stop. dueq waits for Redis by itself.
  depends_on: [redis]
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]

services:
  redis:
    image: ${REDIS_IMAGE:-redis:8.0}
    # Its port is not published, so only these containers reach it.
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --protected-mode, "no"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 10s
    restart: unless-stopped

  mover:
    <<: *dueq
    command: [mover]

  worker:
    <<: *dueq
    # Put your own image, kinds and command here. Jobs of other kinds wait for a worker that has them.
    command: [worker, --kind, example.echo, --exec, 'echo "running $$DUEQ_JOB_KIND $$DUEQ_JOB_KEY"']
    # Longer than --drain-timeout.
    stop_grace_period: 30s

  dashboard:
    <<: *dueq
    command: [serve, --host, localhost, --host, dashboard]
    environment:
      DUEQ_REDIS: redis://redis:6379
      DUEQ_TOKEN: ${DUEQ_TOKEN:?set it to a secret, such as the output of openssl rand -hex 16}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8080}:8080"]

volumes:
  redis:
