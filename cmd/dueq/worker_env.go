package main

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/cmd/dueq/internal/external"
	"github.com/dueq-go/dueq/internal/identity"
)

var (
	// passedFlags are passed on to a worker's command as variables, so that its own calls of dueq
	// reach the same jobs.
	passedFlags = []string{"redis", "namespace", "replicas", "max-payload", "max-key", "max-name"}
	// secretFlags may hold a password. A command gets the value of --redis, and of no other.
	secretFlags = []string{"redis", "token", "dsn", "source", "webhook", "webhook-secret", "push-redis"}
)

// workerVariable gives a command the common prefix of the ids of its worker's pools.
const workerVariable = "DUEQ_JOB_WORKER"

// secrets are the values that a worker's command must not see or print.
type secrets struct {
	// all are blanked in a command's output.
	all []string
	// tokens are API tokens with more rights than a command has. A variable whose value is one of
	// these tokens is not passed on.
	tokens []string
}

// addFrom adds the secrets of the flags that are set.
func (s *secrets) addFrom(flags *pflag.FlagSet) {
	for _, name := range secretFlags {
		if flags.Changed(name) {
			s.all = append(s.all, secretsIn(name, flags.Lookup(name).Value.String())...)
		}
	}
}

// shell returns the shell for a worker's command.
func (t *targetFlags) shell(ctx context.Context, h *host) (s external.Shell, err error) {
	var hidden secrets
	if t.secrets != nil {
		hidden = secrets{all: slices.Clone(t.secrets.all), tokens: t.secrets.tokens}
	}
	hidden.addFrom(t.flags)
	hidden.addFrom(h.flags)
	for _, name := range secretFlags {
		hidden.all = append(hidden.all, secretsIn(name, h.getenv(envName(name)))...)
	}
	var api commandsAPI
	if ctx.Err() == nil {
		api, err = h.commandsAPI()
	}

	s = external.Shell{Command: t.command, Dir: h.dir, Secrets: append(hidden.all, api.token), Stdout: h.stdout, Stderr: h.stderr}
	s.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return slices.Contains(hidden.tokens, value) || slices.ContainsFunc(secretFlags, func(flag string) bool { return name == envName(flag) })
	})
	s.Env = append(s.Env, workerVariable+"="+identity.Process(), "DUEQ_URL="+api.url, "DUEQ_TOKEN="+api.token)
	for _, name := range passedFlags {
		if h.flags.Changed(name) {
			s.Env = append(s.Env, envName(name)+"="+h.flags.Lookup(name).Value.String())
		}
	}
	return s, err
}

// passwordPart finds a password in a URL or DSN: before its last @, or as a parameter.
var passwordPart = regexp.MustCompile(`^(?:[\w+]+://)?(?:[^:@]*:)?(.+)@|password\s*=\s*([^&\s]+)`)

// passwordFile finds the path of a file that holds a password.
var passwordFile = regexp.MustCompile(`password_file=([^&]+)`)

// shortSecret is the length below which blanking a password by itself would garble ordinary output.
const shortSecret = 6

// secretsIn returns what must not be shown of a flag's value.
func secretsIn(flag, value string) (secrets []string) {
	if flag == "token" || flag == "webhook-secret" {
		return strings.Fields(strings.ReplaceAll(value, ",", " "))
	}
	for _, found := range passwordFile.FindAllStringSubmatch(value, -1) {
		path, _ := url.QueryUnescape(found[1])
		if password, _ := os.ReadFile(path); len(bytes.TrimSpace(password)) >= shortSecret {
			secrets = append(secrets, string(bytes.TrimSpace(password)))
		}
	}
	for _, found := range passwordPart.FindAllStringSubmatch(value, -1) {
		password := found[1] + found[2]
		secrets = append(secrets, value)
		if plain, _ := url.PathUnescape(password); len(plain) >= shortSecret {
			secrets = append(secrets, password, plain)
		}
	}
	return secrets
}
