package main

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/cmd/dueq/internal/yamlfile"
	"github.com/dueq-go/dueq/jobs/web"
)

var roles = []string{"produce", "read", "operate"}

func (a *app) readTokensFile(path string) (map[string]web.Token, error) {
	file, err := yamlfile.Read(path, a.getenv)
	if err != nil {
		return nil, err
	}
	return readTokens(file)
}

// readTokens reads a map of tokens by name.
func readTokens(n yamlfile.Node) (map[string]web.Token, error) {
	tokens := map[string]web.Token{}
	err := n.Each(func(entry yamlfile.Node) error {
		var t web.Token
		err := entry.Fill(pflag.NewFlagSet("", pflag.ContinueOnError), yamlfile.Sections{
			"roles":  func(n yamlfile.Node) (err error) { t.Roles, err = readRoles(n); return err },
			"secret": func(n yamlfile.Node) (err error) { t.Secrets, err = n.Texts(); return err },
		})
		if err == nil && (t.Roles == nil || t.Secrets == nil) {
			err = entry.Errorf(`a token needs roles and a secret, as in {roles: [produce], secret: "${SHOP_TOKEN}"}`)
		}
		tokens[entry.Key] = t
		return err
	})
	if err == nil && len(tokens) == 0 {
		err = n.Errorf("there is no token here: give one")
	}
	return tokens, err
}

func readRoles(n yamlfile.Node) ([]string, error) {
	given, err := n.Texts()
	for _, role := range given {
		if near := yamlfile.Nearest(role, roles); near == "" {
			return nil, n.Errorf("unknown role: give a list of produce, read and operate, as in [read, produce]")
		} else if near != role {
			return nil, n.Errorf("unknown role: did you mean %q?", near)
		}
	}
	return given, err
}

// secretsOf returns the secrets of a server's tokens. Unless all is set, it leaves out the tokens
// that may only produce.
func secretsOf(cfg web.Config, all bool) (secrets []string) {
	if cfg.Token != "" {
		secrets = append(secrets, cfg.Token)
	}
	for _, t := range cfg.Tokens {
		if all || !slices.Equal(t.Roles, []string{"produce"}) {
			secrets = append(secrets, t.Secrets...)
		}
	}
	return secrets
}
