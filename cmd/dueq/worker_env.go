package main

import (
	"bytes"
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
	// passedFlags tell a command's own calls of dueq which jobs they are about.
	passedFlags = []string{"redis", "namespace", "replicas", "max-payload", "max-key", "max-name"}
	// secretFlags may hold a password. Of their variables, a command gets only that of --redis.
	secretFlags = []string{"redis", "token", "dsn", "source", "webhook", "webhook-secret", "push-redis"}
)

// workerVariable tells a command how the ids of its worker's pools begin.
const workerVariable = "DUEQ_JOB_WORKER"

// shell returns the shell for a worker's command, given the worker's flags.
func (a *app) shell(command string, flags *pflag.FlagSet) external.Shell {
	s := external.Shell{Command: command, Stdout: a.stdout, Stderr: a.stderr}
	s.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(secretFlags, func(flag string) bool { return strings.HasPrefix(variable, envName(flag)+"=") })
	})
	s.Env = append(s.Env, workerVariable+"="+identity.Process())
	for _, name := range passedFlags {
		if flags.Changed(name) {
			s.Env = append(s.Env, envName(name)+"="+flags.Lookup(name).Value.String())
		}
	}
	for _, name := range secretFlags {
		s.Secrets = append(s.Secrets, secretsIn(name, a.getenv(envName(name)))...)
		if flags.Changed(name) {
			s.Secrets = append(s.Secrets, secretsIn(name, flags.Lookup(name).Value.String())...)
		}
	}
	return s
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
