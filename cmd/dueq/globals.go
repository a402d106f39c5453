package main

import (
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/jobs"
)

// globals are the flags that every command has.
type globals struct {
	redisURL            string
	config              jobs.Config
	logLevel, logFormat string
	flags               *pflag.FlagSet
}

func (g *globals) add(flags *pflag.FlagSet) {
	g.flags = flags
	flags.StringVar(&g.redisURL, "redis", "redis://127.0.0.1:6379", "`URL` of Redis: redis://, rediss://, redis+sentinel://, redis+cluster://, unix:// or host:port")
	flags.StringVar(&g.config.Namespace, "namespace", "dueq", "prefix of every Redis key")
	durationVar(flags, &g.config.Timeout, "redis-timeout", 5*time.Second, "how long one call may wait for Redis")
	flags.Var(replicasValue{&g.config.Replicas}, "replicas", "how many replicas must have a change before it is confirmed, or none (default all healthy ones)")
	durationVar(flags, &g.config.ReplicaTimeout, "replica-timeout", time.Second, "how long each try waits for the replicas to confirm")
	choiceVar(flags, &g.logLevel, "log-level", "info", "lowest level to log", "debug", "info", "warn", "error")
	choiceVar(flags, &g.logFormat, "log-format", "text", "format of the log", "text", "json")
	countVar(flags, &g.config.MaxPayload, "max-payload", 1<<20, "limit of a payload, in `bytes`")
	countVar(flags, &g.config.MaxKey, "max-key", 512, "limit of a key, in `bytes`")
	countVar(flags, &g.config.MaxName, "max-name", 200, "limit of a kind's or queue's name, in `bytes`")
}

// makeLog sets up the log as the global flags say.
func (a *app) makeLog() {
	level, _ := logrus.ParseLevel(a.logLevel) // the flag accepts only valid levels
	const millis = "2006-01-02T15:04:05.000Z07:00"
	a.log = logrus.New()
	a.log.SetOutput(a.stderr)
	a.log.SetLevel(level)
	if a.logFormat == "json" {
		a.log.SetFormatter(&logrus.JSONFormatter{TimestampFormat: millis})
	} else {
		// With colours, logrus writes the message unquoted, and the message of a panic may contain
		// a job's text.
		a.log.SetFormatter(&logrus.TextFormatter{TimestampFormat: millis, DisableColors: true})
	}
	a.config.Logger = a.log
}
