# From the root of a checkout:
#
#   docker build -f cmd/dueq/Dockerfile -t dueq .

ARG GO_IMAGE=golang:1.26
# For the shell that `worker --exec` needs. Without --exec, scratch will do.
ARG BASE_IMAGE=busybox:1.37

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /dueq ./cmd/dueq

FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /dueq /usr/local/bin/dueq
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# Where mover, worker, relay and serve answer health checks, and where `dueq health` asks.
ENV DUEQ_LISTEN=:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["/usr/local/bin/dueq", "health"]
ENTRYPOINT ["/usr/local/bin/dueq"]
CMD ["--help"]
