package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
)

// A Change is what applying a file does about one setting.
type Change struct {
	Action  Action `json:"action"`
	Setting string `json:"setting"`
	// From is the value in Redis, and To is the value in the file. "" means no value.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`

	item item
}

// An Action is what a Change does.
type Action string

// The actions.
const (
	Set    Action = "set"
	Remove Action = "remove"
	// Keep leaves a value that somebody has changed since the file set it.
	Keep Action = "keep"
)

// Apply makes Redis have a file's settings, and returns what it changed or kept. It compares three
// values of each setting: the value in the file, the value that a file of this name last set, and
// the value in Redis.
//
//   - If the file's value is new or has changed, it is set.
//   - If the file no longer has the setting, it is removed.
//   - Otherwise Redis's value stays, even if somebody has changed it.
//
// A setting that fails does not keep the others from being changed. The next Apply tries it again.
func (a Admin) Apply(ctx context.Context, f *File, dryRun bool) ([]Change, error) {
	last, changes, err := a.compare(ctx, f)
	if err != nil || dryRun || maps.Equal(last, f.values()) {
		return changes, err
	}
	lock, err := a.store.LockApply(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Release(ctx)
	if _, changes, err = a.compare(ctx, f); err != nil { // another host may have applied it meanwhile
		return nil, err
	}

	// A setting is recorded with no value while it is being changed. So after a crash the setting
	// still belongs to the file, and the next Apply sets it again or removes it.
	applied := f.values()
	for _, c := range changes {
		if c.Action != Keep {
			applied[c.item] = ""
		}
	}
	paused, err := a.pausedCrons(ctx, changes)
	if err = cmp.Or(err, saveApplied(ctx, lock, f.Name, applied)); err != nil {
		return nil, err
	}
	var made []Change
	for _, c := range changes {
		switch failure := a.makeChange(ctx, f, c, paused); {
		case conn.Unavailable(failure):
			return made, failure
		case failure != nil:
			err = errors.Join(err, fmt.Errorf("%s the %s: %w", c.Action, c.Setting, failure))
		case c.Action == Remove:
			delete(applied, c.item)
			made = append(made, c)
		default:
			applied[c.item], made = c.To, append(made, c)
		}
	}
	return made, errors.Join(err, saveApplied(ctx, lock, f.Name, applied))
}

// HasApplied reports whether Redis remembers what a file has set.
func (a Admin) HasApplied(ctx context.Context, f *File) (bool, error) {
	text, err := a.store.Applied(ctx, f.Name)
	return text != nil || len(f.wanted) == 0, err
}

// compare returns the values that the file last set, and the changes to make now.
func (a Admin) compare(ctx context.Context, f *File) (last map[item]string, changes []Change, err error) {
	if last, err = a.lastApplied(ctx, f.Name); err != nil {
		return nil, nil, err
	}
	all := f.values()
	maps.Copy(all, last)
	for _, it := range slices.SortedFunc(maps.Keys(all), func(a, b item) int { return cmp.Compare(a.String(), b.String()) }) {
		c := Change{Action: Set, Setting: it.String(), To: f.wanted[it].value, item: it}
		if c.From, err = a.valueOf(ctx, it); err != nil {
			return nil, nil, err
		}
		switch {
		case c.From == c.To:
			continue
		case c.To == "":
			c.Action = Remove
		case c.To == last[it]:
			c.Action = Keep
		}
		changes = append(changes, c)
	}
	return last, changes, nil
}

// pausedCrons returns the names of the paused recurring jobs that are about to be removed, so that a
// recurring job that only moves to another queue can be paused there too.
func (a Admin) pausedCrons(ctx context.Context, changes []Change) (map[string]bool, error) {
	paused := map[string]bool{}
	for _, c := range changes {
		if c.Action == Remove && c.item.What == cronItem {
			cron, _, err := a.store.Whole(c.item.Queue).For(c.item.Name).Cron(ctx, c.item.Name)
			if err != nil {
				return nil, err
			}
			paused[c.item.Name] = cron.Paused
		}
	}
	return paused, nil
}

func (a Admin) makeChange(ctx context.Context, f *File, c Change, paused map[string]bool) error {
	switch c.Action {
	case Set:
		err := f.wanted[c.item].set(ctx)
		if err == nil && c.item.What == cronItem && paused[c.item.Name] {
			_, err = a.PauseCron(ctx, c.item.Queue, c.item.Name, true)
		}
		return err
	case Remove:
		return a.remove(ctx, c.item)
	default:
		return nil
	}
}

// An appliedItem is a setting and the value that a file last gave it. Its JSON is stored in Redis.
type appliedItem struct {
	item
	Value string `json:"value"`
}

func (a Admin) lastApplied(ctx context.Context, name string) (map[item]string, error) {
	text, err := a.store.Applied(ctx, name)
	var items []appliedItem
	if err == nil && text != nil {
		err = json.Unmarshal(text, &items)
	}
	if err != nil {
		return nil, fmt.Errorf("read what the file last set: %w", err)
	}
	values := map[item]string{}
	for _, it := range items {
		values[it.item] = it.Value
	}
	return values, nil
}

func saveApplied(ctx context.Context, lock store.ApplyLock, name string, values map[item]string) error {
	items := []appliedItem{}
	for it, value := range values {
		items = append(items, appliedItem{it, value})
	}
	text, err := json.Marshal(items)
	if err != nil {
		return err
	}
	return lock.Save(ctx, name, text)
}
