package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

func newRelayZsetCommand(a *app) *cobra.Command {
	var settings zsetFlags
	cmd := &cobra.Command{
		Use:   "zset KEY",
		Short: "Turn the members of a sorted set into jobs as they fall due",
		Long: `Turn the members of an application's sorted set into jobs as they fall due. Until
then ZREM still cancels a member, and ZADD postpones it. A member that cannot be
read becomes a dead job. Run any number of relays: one leads.

Begin with --dry-run. If the scores are times of creation, give the delay as --offset.
On its first start, a relay refuses a set whose members are all overdue, unless you give
--offset. Give --offset 0 if the scores really are due times.`,
		Example: `  dueq relay zset order:delay_queue --offset 24h --dry-run
  dueq relay zset delay_queue:close_order --queue orders --key-from args.order_id
  dueq relay zset tasks --source redis://old-host:6379/2`,
		Args:   exactArgs("KEY"),
		PreRun: func(_ *cobra.Command, args []string) { settings.cfg.Key = args[0] },
	}
	settings.add(cmd)
	a.runOrPreview(cmd, &settings, "members")
	oneName(cmd, "queue", ",")
	oneName(cmd, "kind", ",*")
	return cmd
}

// zsetFlags are the settings of a sorted set's relay.
type zsetFlags struct {
	cfg     relay.ZsetConfig
	source  string
	escaped bool
}

func (z *zsetFlags) add(cmd *cobra.Command) {
	flags, cfg := cmd.Flags(), &z.cfg
	flags.StringVar(&cfg.Queue, "queue", "", "queue for the jobs (default: the set's name)")
	flags.StringVar(&cfg.Kind, "kind", "", "kind of the jobs whose members name no class (default: the set's name)")
	flags.Var(offsetValue{cfg}, "offset", "how long after its score a member is due; 0 says that the scores are due times")
	choiceVar(flags, (*string)(&cfg.Format), "format", "auto", "format of the members", "auto", "php", "json", "text")
	choiceVar(flags, (*string)(&cfg.Unit), "unit", "auto", "unit of the scores", "auto", "s", "ms", "us", "ns")
	flags.BoolVar(&z.escaped, "escaped", false, `read escapes such as \x00 in KEY as bytes, the way redis-cli prints them`)
	flags.StringVar(&cfg.KeyFrom, "key-from", "", "`path` to the job's key in a member, such as args.order_id")
	flags.StringVar(&z.source, "source", "", "`URL` of the Redis that holds the set (default: --redis)")
	durationVar(flags, &cfg.Lease, "lease", 3*time.Second, "how long the other relays wait to take over if the leader dies")
}

// open returns the relay's settings, with a client for its source if that is another Redis.
func (z *zsetFlags) open(ctx context.Context, a *app) (cfg relay.ZsetConfig, closeSource func(), err error) {
	cfg = z.cfg
	if strings.Contains(cfg.Key, "://") && strings.Contains(cfg.Key, "@") {
		return cfg, nil, usagef("%s is a URL, not a set's key: give the set's Redis with --source", quoteArg(cfg.Key))
	}
	if z.escaped {
		if cfg.Key, err = strconv.Unquote(`"` + cfg.Key + `"`); err != nil {
			return cfg, nil, usagef(`--escaped: cannot read %s: write it as redis-cli prints it, without the quotes, such as \xac\xed\x00\x05t\x00\x05tasks`, quoteArg(z.cfg.Key))
		}
	}
	if z.source == "" {
		return cfg, func() {}, nil
	}
	if cfg.Source, err = jobs.Open(context.WithoutCancel(ctx), z.source, a.config); err != nil {
		return cfg, nil, usagef("--source: %w", err)
	}
	return cfg, func() { _ = cfg.Source.Close() }, nil
}

func (z *zsetFlags) run(ctx context.Context, h *host) error {
	cfg, closeSource, err := z.open(ctx, h.app)
	if err != nil {
		return err
	}
	defer closeSource()
	cfg.OnEvent = h.observer()
	return relay.Zset(ctx, h.client, cfg)
}

func (z *zsetFlags) preview(ctx context.Context, a *app, c *jobs.Client) error {
	cfg, closeSource, err := z.open(ctx, a)
	if err != nil {
		return err
	}
	defer closeSource()
	p, err := relay.PreviewZset(ctx, c, cfg)
	switch {
	case err != nil:
		return err
	case a.asJSON:
		return printJSON(a.stdout, zsetPreviewJSON{p.Waiting, p.Due, view.Each(p.First, entryJSONOf), p.Doubt})
	default:
		return zsetPreviewTable(p, cfg).print(a.stdout)
	}
}

// offsetValue is the flag --offset. It tells an offset of 0 from an offset that was not given.
type offsetValue struct{ cfg *relay.ZsetConfig }

func (offsetValue) Type() string     { return "duration" }
func (v offsetValue) String() string { return durationValue{&v.cfg.Offset}.String() }

func (v offsetValue) Set(text string) (err error) {
	v.cfg.Offset, err = textfmt.ParseDuration(textfmt.WithSeconds(text))
	if v.cfg.NoOffset = v.cfg.Offset == 0; v.cfg.NoOffset {
		return err
	}
	return durationValue{&v.cfg.Offset}.Set(text)
}

func zsetPreviewTable(p relay.Preview, cfg relay.ZsetConfig) table {
	if p.Waiting == 0 {
		return table{{"the set " + cfg.Key + " is empty or absent: check the database number, and any prefix that the producer's client adds"}}
	}
	t, keyless := table{{"SCORE", "DUE", "FORMAT", "KIND", "KEY", "PAYLOAD"}}, 0
	for _, m := range p.First {
		due, payload := "never", shorten(string(m.Payload), cellWidth)
		if !m.Due.IsZero() {
			due = textfmt.FormatRelative(m.Due, p.Now)
		}
		if m.Err != nil {
			payload = "dead: " + m.Err.Error()
		}
		if m.KeyMissing {
			keyless++
		}
		t.add(m.Score, due, cmp.Or(string(m.Format), "-"), m.Kind, shorten(m.Key, cellWidth), payload)
	}
	t.add()
	t.add(fmt.Sprintf("%s, %d due now, for queue %s", textfmt.Count(p.Waiting, "member"), p.Due, p.First[0].Queue))
	if keyless > 0 {
		t.add(fmt.Sprintf("nothing is at %s in %d of the %d shown", cfg.KeyFrom, keyless, len(p.First)))
	}
	if p.Doubt != "" {
		t.add(p.Doubt)
	}
	if p.Due == p.Waiting && cfg.Offset == 0 && !cfg.NoOffset {
		t.add("every member would run at once: if the scores are times of creation, give --offset")
	}
	return t
}

type zsetPreviewJSON struct {
	Members int         `json:"members"`
	Due     int         `json:"due"`
	First   []entryJSON `json:"first"`
	Doubt   string      `json:"doubt,omitempty"`
}
