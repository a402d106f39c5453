# Redis, and dueq.yaml in as many containers as you like. From the root of a checkout:
#
#   export DUEQ_TOKEN=$(openssl rand -hex 16)
#   docker compose -f docs/deploy/compose.yaml up --scale worker=5
#
# The dashboard is then at http://localhost:8080, and its token is DUEQ_TOKEN.

x-dueq: &dueq
  # Put your own image here, with your application and the dueq binary.
  build:
    context: ../..
    dockerfile: cmd/dueq/Dockerfile
    args:
      GO_IMAGE: ${GO_IMAGE:-golang:1.26}
      BASE_IMAGE: ${BASE_IMAGE:-busybox:1.37}
  command: [run, /etc/dueq/dueq.yaml]
  volumes: [".:/etc/dueq:ro"]
  environment:
    DUEQ_REDIS: redis://redis:6379
    DUEQ_TOKEN: ${DUEQ_TOKEN:?set it to a secret, such as the output of openssl rand -hex 16}
  # Longer than drain-timeout.
  stop_grace_period: 30s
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

  dueq:
    <<: *dueq
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8080}:8080"]

  # The same without a published port, so that it can be scaled.
  worker:
    <<: *dueq

volumes:
  redis:
