version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming

    # Imports run one way: cmd and leaves -> pool -> mover -> jobs, leader -> internal.
    # A name that ends in $ means that package alone; any other is a prefix.
    depguard:
      rules:
        # What an application links by importing the core. A list of what is
        # allowed keeps out cobra, miniredis, Prometheus, OpenTelemetry, SQL
        # drivers and dockertest, and whatever comes next.
        core:
          list-mode: strict
          files:
            - "${base-path}/{jobs,leader,mover,pool}/*.go"
            - "${base-path}/{mover,pool}/internal/**"
            - "${base-path}/jobs/outbox/**"
            - "${base-path}/internal/{conn,cronspec,doctor,lua,record,report,selection,store,textfmt,wait}/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/gomodule/redigo
            - github.com/sirupsen/logrus
            - golang.org/x/sync
            - golang.org/x/sys/unix # which logrus links anyway
            - github.com/netresearch/go-cron
            - github.com/dueq-go/dueq/internal/
            - github.com/dueq-go/dueq/jobs$
            - github.com/dueq-go/dueq/leader$
            - github.com/dueq-go/dueq/mover$
            - github.com/dueq-go/dueq/mover/internal/
            - github.com/dueq-go/dueq/pool/internal/
        core-stays-light:
          files:
            - "${base-path}/{jobs,leader,mover,pool}/*.go"
            - "${base-path}/{mover,pool}/internal/**"
            - "${base-path}/internal/**"
            - "!${base-path}/internal/{embedded,testkit}/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/internal/embedded, desc: the core links no embedded server }
            - { pkg: github.com/alicebob/miniredis, desc: the core links no embedded server }
            - { pkg: github.com/spf13, desc: flags belong to cmd }
            - { pkg: github.com/prometheus, desc: metrics belong to jobs/metrics }
            - { pkg: go.opentelemetry.io, desc: tracing belongs to jobs/otel }
        below-mover:
          files:
            - "${base-path}/{jobs,leader}/*.go"
            - "${base-path}/internal/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/mover, desc: mover imports this layer }
            - { pkg: github.com/dueq-go/dueq/pool, desc: pool imports this layer }
        below-jobs:
          files:
            - "${base-path}/leader/*.go"
            - "${base-path}/internal/**"
            # These build on the types in jobs, for cmd, the leaves and the tests.
            - "!${base-path}/internal/{admin,testkit,view}/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/jobs, desc: leader and internal know nothing of jobs }
        beside-leader:
          files:
            - "${base-path}/jobs/*.go"
            - "${base-path}/internal/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/leader, desc: elections belong to mover }
        # A leaf links its own library and no other leaf. The core's lists keep all leaves out of it.
        leaves-stand-apart:
          files:
            - "${base-path}/jobs/{handlers,jobstest,metrics,otel,outbox,web}/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/cmd, desc: cmd imports the leaves }
            - { pkg: github.com/spf13, desc: flags belong to cmd }
            - { pkg: github.com/dueq-go/dueq/jobs/handlers, desc: cmd puts the leaves together }
            - { pkg: github.com/dueq-go/dueq/jobs/jobstest, desc: for tests only }
            - { pkg: github.com/dueq-go/dueq/jobs/metrics, desc: cmd puts the leaves together }
            - { pkg: github.com/dueq-go/dueq/jobs/otel, desc: the application puts the leaves together }
            - { pkg: github.com/dueq-go/dueq/jobs/web$, desc: cmd puts the leaves together }
        prometheus-in-metrics:
          files:
            - "${base-path}/jobs/{handlers,jobstest,otel,outbox,web}/**"
            - "!$test"
          deny:
            - { pkg: github.com/prometheus, desc: metrics belong to jobs/metrics }
        opentelemetry-in-otel:
          files:
            - "${base-path}/jobs/{handlers,jobstest,metrics,outbox,web}/**"
            - "!$test"
          deny:
            - { pkg: go.opentelemetry.io, desc: tracing belongs to jobs/otel }
        no-queue-logic:
          files:
            - "${base-path}/{cmd,leader}/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/internal/store, desc: "queues are reached through jobs, mover and pool" }
        no-back-door:
          files:
            - "${base-path}/cmd/**"
            - "!$test"
          deny:
            - { pkg: github.com/dueq-go/dueq/internal/hidden, desc: cmd uses only what an application can }
        # What a package's tests import ends up in the go.sum of every application.
        docker-in-containers:
          files:
            - "!${base-path}/integration_test/containers/**"
          deny:
            - { pkg: github.com/ory/dockertest, desc: only integration_test/containers talks to Docker }
        tests-only:
          files:
            - "!$test"
            - "!${base-path}/internal/testkit/**"
            - "!${base-path}/integration_test/**"
          deny:
            - { pkg: github.com/dueq-go/dueq/internal/testkit, desc: for tests and benchmarks only }

  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
