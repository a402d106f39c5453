package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/cmd/dueq/internal/yamlfile"
	"github.com/dueq-go/dueq/internal/admin"
)

// The keys of a file are the flags of the commands that its sections stand for. Each section is read
// into the same flags that its command has, so the two cannot differ.

// A settingsFile is a file of which only the top level has been read: enough to open a client.
type settingsFile struct {
	globals
	name, dir, monitorAddr string
	sections               []yamlfile.Node
}

// sectionReaders read the sections of a file, by their keys.
var sectionReaders = map[string]func(*plan, context.Context, yamlfile.Node) error{
	"queues": (*plan).readQueues, "cron": (*plan).readCrons, "mover": (*plan).readMover, "serve": (*plan).readServe,
	"outbox": (*plan).readOutboxes, "zset": (*plan).readZsets, "sql": (*plan).readTables,
}

// givenValues are the values that flags have been given outside the file, by name. Those typed on the
// command line override the file, and the file overrides those from variables.
type givenValues struct{ typed, fromEnv map[string]string }

func valuesOf(flags *pflag.FlagSet) givenValues {
	given := givenValues{map[string]string{}, map[string]string{}}
	flags.VisitAll(func(f *pflag.Flag) {
		if typed(flags, f.Name) {
			given.typed[f.Name] = f.Value.String()
		} else if f.Changed {
			given.fromEnv[f.Name] = f.Value.String()
		}
	})
	return given
}

// readSettingsFile reads the top level of a file.
func (a *app) readSettingsFile(path string, given givenValues) (*settingsFile, error) {
	root, err := yamlfile.Read(path, a.getenv)
	if err != nil {
		return nil, usageError{err}
	}
	f := &settingsFile{}
	if f.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.add(flags)
	monitorVar(flags, &f.monitorAddr)
	flags.StringVar(&f.name, "name", strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "")

	sections := yamlfile.Sections{}
	for key := range sectionReaders {
		sections[key] = func(n yamlfile.Node) error { f.sections = append(f.sections, n); return nil }
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if given.typed[flag.Name] != "" {
			sections[flag.Name] = func(yamlfile.Node) error { return nil }
		}
	})
	if err := root.Fill(flags, sections); err != nil {
		return nil, usageError{err}
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := cmp.Or(given.typed[flag.Name], given.fromEnv[flag.Name]); value != "" && !flag.Changed {
			err = cmp.Or(err, flags.Set(flag.Name, value))
		}
	})
	return f, err
}

// A plan is all that a file asks for, checked.
type plan struct {
	file     *settingsFile
	host     *host
	settings *admin.File // what is stored in Redis
	parts    []part      // what runs
	secrets  secrets
	// serve and site are nil without that section.
	serve *serveFlags
	site  http.Handler
}

// A part is a service in a file.
type part struct {
	service
	// id has its place in the file and all its settings. A reload restarts it only if that changes.
	id string
	at yamlfile.Node
}

func (p part) isRelay() bool { return strings.HasPrefix(p.id, "relay ") }

// plan reads and checks the sections. It changes and starts nothing.
func (f *settingsFile) plan(ctx context.Context, h *host) (*plan, error) {
	p := &plan{file: f, host: h, settings: admin.New(h.client).NewFile(f.name)}
	for _, n := range f.sections {
		if err := sectionReaders[n.Key](p, ctx, n); err != nil {
			return nil, usageError{err}
		}
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for _, part := range p.parts {
		if err := part.run(ended, h); err != nil {
			return nil, usageError{errorAt(part.at, err)}
		}
	}
	if !slices.ContainsFunc(f.sections, func(n yamlfile.Node) bool { return n.Key == "mover" }) {
		p.parts = append(p.parts, part{service: &moverFlags{}, id: "mover"})
	}
	return p, nil
}

var (
	flagInText = regexp.MustCompile(`(^| )--(\w)`)
	asKeys     = strings.NewReplacer("set DUEQ_TOKEN or --token", "give tokens", "DUEQ_WEBHOOK_SECRET", "webhook-secret",
		"register one with a kind's Handle, or give `dueq worker` one of", "give one of")
)

// errorAt gives an error about flags the line of its section, and the words of a file. It returns nil
// for nil.
func errorAt(n yamlfile.Node, err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%s: %s", n.Key, flagInText.ReplaceAllString(asKeys.Replace(err.Error()), "$1$2"))
}

// fill reads a map into the flags that add makes. It returns the settings that were given, as text.
func (p *plan) fill(n yamlfile.Node, add func(*cobra.Command), sections yamlfile.Sections) (given string, err error) {
	cmd := &cobra.Command{}
	add(cmd)
	if err := n.Fill(cmd.Flags(), sections); err != nil {
		return "", err
	}
	p.secrets.addFrom(cmd.Flags())
	return givenFlags(cmd.Flags()), errorAt(n, checkFlags(cmd.Flags()))
}

func givenFlags(flags *pflag.FlagSet) (text string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			text += fmt.Sprintf(" %s=%q", f.Name, f.Value)
		}
	})
	return text
}

// path returns a path that the file gives, which is relative to the file.
func (p *plan) path(given string) string {
	if given == "" || filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(p.file.dir, given)
}
