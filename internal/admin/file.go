package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// A File is the recurring jobs, limits and retention that a file of settings asks for. Its Add
// methods check them, and do not call Redis.
type File struct {
	// Name distinguishes this file from the other files applied to the namespace.
	Name string

	admin  Admin
	wanted map[item]wanted
}

// NewFile returns a File without settings.
func (a Admin) NewFile(name string) *File {
	return &File{Name: name, admin: a, wanted: map[item]wanted{}}
}

// An item is one setting. Its JSON is part of the stored format.
type item struct {
	What  string `json:"what"` // one of the constants below
	Queue string `json:"queue,omitempty"`
	// Name is the name of a recurring job or a group.
	Name       string `json:"name,omitempty"`
	EveryGroup bool   `json:"every_group,omitempty"`
}

const (
	cronItem           = "recurring job"
	rateItem           = "rate"
	concurrencyItem    = "concurrency limit"
	capacityItem       = "capacity"
	slackItem          = "slack"
	keepDeadItem       = "keep-dead"
	keepDeadForItem    = "keep-dead-for"
	keepHistoryItem    = "keep-history"
	keepHistoryForItem = "keep-history-for"
)

func (it item) String() string {
	switch {
	case it.Queue == "":
		return it.What
	case it.What == cronItem:
		return fmt.Sprintf("%s %s in queue %s", it.What, it.Name, it.Queue)
	case it.EveryGroup:
		return fmt.Sprintf("%s of every group of queue %s", it.What, it.Queue)
	case it.Name != "":
		return fmt.Sprintf("%s of group %s of queue %s", it.What, it.Name, it.Queue)
	default:
		return fmt.Sprintf("%s of queue %s", it.What, it.Queue)
	}
}

func (it item) group() *string { return Scope{Group: it.Name, EveryGroup: it.EveryGroup}.group() }

// wanted is a setting's value, as a text to compare and show, and how to set it.
type wanted struct {
	value string
	set   func(context.Context) error
}

func (f *File) values() map[item]string {
	values := map[item]string{}
	for it, w := range f.wanted {
		values[it] = w.value
	}
	return values
}

// Equal reports whether two files have the same settings.
func (f *File) Equal(other *File) bool { return maps.Equal(f.values(), other.values()) }

// add adds a setting, unless its value is "".
func (f *File) add(it item, value string, set func(context.Context) error) error {
	if value == "" {
		return nil
	}
	if _, twice := f.wanted[it]; twice {
		return record.Invalid("the %s is given twice: give it once", it)
	}
	f.wanted[it] = wanted{value, set}
	return nil
}

// AddCron adds a recurring job.
func (f *File) AddCron(cron jobs.Cron, job jobs.Request) error {
	stored := store.Cron{
		Name: cron.Name, Spec: cron.Spec, Zone: cron.Zone, SkipMissed: cron.SkipMissed, SkipOverlap: cron.SkipOverlap,
		Kind: job.Kind, Payload: job.Payload, CronSettings: record.CronSettings(job.Settings),
	}
	q, badQueue := f.admin.queue(job.Queue)
	_, badCron := stored.Check(f.admin.store.Limits, q.Name)
	if err := cmp.Or(badQueue, badCron); err != nil {
		return err
	}
	return f.add(item{What: cronItem, Queue: q.Name, Name: cron.Name}, cronText(&stored), func(ctx context.Context) error {
		_, err := f.admin.client.SetCron(ctx, cron, job)
		return err
	})
}

// cronText describes a recurring job. It gives only a digest of the job to be made, since the
// payload may be large or secret.
func cronText(c *store.Cron) string {
	job, _ := json.Marshal(c) //nolint:errchkjson // texts and numbers
	return fmt.Sprintf("%s in %s, kind %s (%.4x)", c.Spec, c.Zone, c.Kind, sha256.Sum256(job))
}

// AddLimits adds the limits of a scope. A limit of "none" counts as left out.
func (f *File) AddLimits(of Scope, to Limits) error {
	q, badQueue := f.admin.queue(of.Queue)
	all, err := to.change(of)
	if err = cmp.Or(badQueue, err, all.Check(f.admin.store.Limits, q.Name)); err != nil {
		return err
	}
	var flow store.Flow
	if all.Rate != nil {
		flow.Rate, _ = all.Rate.Complete(record.CountParts(q.Name)) // it has been checked
	}
	flow.Concurrency, flow.Capacity = *cmp.Or(all.Concurrency, new(0)), *cmp.Or(all.Capacity, new(0))
	flow.Slack = *cmp.Or(all.Slack, new(time.Duration(0)))
	for _, what := range []string{rateItem, concurrencyItem, capacityItem, slackItem} {
		it := item{What: what, Queue: q.Name, Name: of.Group, EveryGroup: of.EveryGroup}
		text, change := it.limitIn(flow)
		err = cmp.Or(err, f.add(it, text, func(ctx context.Context) error { return q.ChangeFlow(ctx, change) }))
	}
	return err
}

// limitIn returns the item's value in flow, or "" if flow has no such limit. It also returns a
// change that sets only this item.
func (it item) limitIn(flow store.Flow) (text string, change store.FlowChange) {
	change.Group = it.group()
	var isSet bool
	switch it.What {
	case rateItem:
		change.Rate, isSet = &flow.Rate, flow.Rate.Starts > 0
		text = fmt.Sprintf("%s with a burst of %d", flow.Rate, flow.Rate.Burst)
	case slackItem:
		change.Slack, isSet = &flow.Slack, flow.Slack > 0
		text = flow.Slack.Truncate(time.Millisecond).String()
	case capacityItem:
		change.Capacity, isSet = &flow.Capacity, flow.Capacity > 0
		text = strconv.Itoa(flow.Capacity)
	default:
		change.Concurrency, isSet = &flow.Concurrency, flow.Concurrency > 0
		text = strconv.Itoa(flow.Concurrency)
	}
	if !isSet {
		return "", change
	}
	return text, change
}

// A Retention says how many dead jobs and outcomes each queue keeps, and for how long.
type Retention = store.Retention

// AddRetention adds the fields that r sets.
func (f *File) AddRetention(r Retention) error {
	err := r.Check()
	for _, what := range []string{keepDeadItem, keepDeadForItem, keepHistoryItem, keepHistoryForItem} {
		it := item{What: what}
		text, _ := it.retentionIn(r)
		err = cmp.Or(err, f.add(it, text, func(ctx context.Context) error { return f.admin.setRetention(ctx, it, r) }))
	}
	return err
}

// retentionIn returns the item's value in r, or "" if r does not set it. It also returns a
// retention that sets only this item.
func (it item) retentionIn(r Retention) (text string, only Retention) {
	switch it.What {
	case keepDeadItem:
		text, only.Dead = strconv.Itoa(r.Dead), r.Dead
	case keepDeadForItem:
		text, only.DeadFor = textfmt.FormatDuration(r.DeadFor), r.DeadFor
	case keepHistoryItem:
		text, only.History = strconv.Itoa(max(r.History, 0)), r.History
	default:
		text, only.HistoryFor = textfmt.FormatDuration(r.HistoryFor), r.HistoryFor
	}
	if only == (Retention{}) {
		return "", only
	}
	return text, only
}

func (a Admin) setRetention(ctx context.Context, it item, r Retention) error {
	text, only := it.retentionIn(r)
	err := a.store.SetRetention(ctx, only)
	if err == nil {
		a.store.NoteActivity(ctx, "", "set "+it.What+" to "+text)
	}
	return err
}

// valueOf returns the value that Redis has for an item, or "".
func (a Admin) valueOf(ctx context.Context, it item) (text string, err error) {
	q := a.store.Whole(it.Queue)
	switch {
	case it.Queue == "":
		r, err := a.store.Retention(ctx)
		text, _ = it.retentionIn(r)
		return text, err
	case it.What == cronItem:
		c, found, err := q.For(it.Name).Cron(ctx, it.Name)
		if found {
			text = cronText(&c.Cron)
		}
		return text, err
	case it.group() != nil:
		groups, err := q.First().Groups(ctx, it.Name)
		if err == nil {
			text, _ = it.limitIn(store.Flow{Rate: groups[0].Own.Rate, Concurrency: groups[0].Own.Concurrency})
		}
		return text, err
	default:
		stats, err := q.Stats(ctx)
		text, _ = it.limitIn(stats.Flow)
		return text, err
	}
}

func (a Admin) remove(ctx context.Context, it item) error {
	switch q := a.store.Whole(it.Queue); {
	case it.Queue == "":
		return a.setRetention(ctx, it, store.DefaultRetention) // a running mover would bring back a deleted value
	case it.What == cronItem:
		_, err := q.For(it.Name).RemoveCron(ctx, it.Name)
		return err
	default:
		_, change := it.limitIn(store.Flow{})
		return q.ChangeFlow(ctx, change)
	}
}
