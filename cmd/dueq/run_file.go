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

// Each section of a file stands for a command, and its keys are that command's flags. A section is
// read into the command's own flags, so the file and the command line cannot drift apart.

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

// givenValues are the flags' values from outside the file, by the flags' names. The command line
// overrides the file, and the file overrides environment variables.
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
	settings *admin.File   // what is stored in Redis
	services []fileService // what runs
	secrets  secrets
	// serve and site are nil if the file has no serve section.
	serve *serveFlags
	site  http.Handler
}

// A fileService is a service that a file asks for.
type fileService struct {
	service
	// id is made of the service's place in the file and all its settings. A reload restarts the
	// service only if its id changes.
	id string
	at yamlfile.Node
}

func (s fileService) isRelay() bool { return strings.HasPrefix(s.id, "relay ") }

// plan reads and checks the sections. It changes and starts nothing.
func (f *settingsFile) plan(ctx context.Context, h *host) (*plan, error) {
	p := &plan{file: f, host: h, settings: admin.New(h.client).NewFile(f.name)}
	for _, n := range f.sections {
		if err := sectionReaders[n.Key](p, ctx, n); err != nil {
			return nil, usageError{err}
		}
	}
	// With a context that has ended, a service only checks its settings.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for _, s := range p.services {
		if err := s.run(ended, h); err != nil {
			return nil, usageError{errorAt(s.at, err)}
		}
	}
	if !slices.ContainsFunc(f.sections, func(n yamlfile.Node) bool { return n.Key == "mover" }) {
		p.services = append(p.services, fileService{service: &moverFlags{}, id: "mover"})
	}
	return p, nil
}

var (
	flagInText = regexp.MustCompile(`(^| )--(\w)`)
	asKeys     = strings.NewReplacer("set DUEQ_TOKEN or --token", "give tokens", "DUEQ_WEBHOOK_SECRET", "webhook-secret",
		"register one with a kind's Handle, or give `dueq worker` one of", "give one of")
)

// errorAt rewrites an error about flags for a file: it adds the line of the section, and names keys
// in place of flags and variables. It returns nil if err is nil.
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

// givenFlags returns the names and values of the flags that are set, as text to compare.
func givenFlags(flags *pflag.FlagSet) (text string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			text += fmt.Sprintf(" %s=%q", f.Name, f.Value)
		}
	})
	return text
}

// path resolves a path in the file against the file's directory.
func (p *plan) path(given string) string {
	if given == "" || filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(p.file.dir, given)
}
