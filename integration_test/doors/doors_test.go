package doors

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// full has every field of a request. Its delays are whole hours, so that the
// time that the test takes can be rounded off.
var full = jobs.Request{
	Ref:     jobs.Ref{Queue: "orders", Kind: "order.close", Key: "1042"},
	Payload: []byte(`[{"id":1042}]`),
	At:      time.Date(2200, 5, 2, 20, 55, 20, 0, time.UTC),
	In:      5 * time.Hour,
	Replace: true,
	Settings: jobs.Settings{
		MaxAttempts:  7,
		Timeout:      4 * time.Hour,
		Headers:      map[string]string{"tenant": "7"},
		Urgent:       true,
		StartBy:      time.Date(2200, 5, 3, 8, 0, 0, 0, time.UTC),
		StartWithin:  48 * time.Hour,
		Group:        "merchant 7",
		Ordered:      true,
		SkipDead:     true,
		Debounce:     &jobs.DebounceTimes{Quiet: 2 * time.Hour, Most: 3 * time.Hour},
		Gather:       true,
		UniqueFor:    36 * time.Hour,
		Tags:         []string{"campaign:7", "user, the 5th"},
		After:        "import:3",
		AfterTimeout: 12 * time.Hour,
	},
}

// Some fields exclude each other, so full goes through each door in five parts.
func variants() map[string]jobs.Request {
	after, delays := full, full
	after.Gather, delays.Gather = false, false
	after.In, after.StartWithin, after.Ordered, after.SkipDead, after.Debounce = 0, 0, false, false, nil
	times := after
	times.After, times.AfterTimeout, delays.After, delays.AfterTimeout = "", 0, "", 0
	delays.At, delays.StartBy, delays.Urgent, delays.Debounce = time.Time{}, time.Time{}, false, nil
	debounced := delays
	debounced.In, debounced.Replace, debounced.UniqueFor, debounced.Debounce = 0, false, 0, full.Debounce
	gathered := debounced
	gathered.Gather, gathered.StartWithin = true, 0
	return map[string]jobs.Request{"gathered": gathered, "times": times, "delays": delays, "debounced": debounced, "after": after}
}

// A door takes a request, and returns the job that came of it.
type door struct {
	name  string
	carry func(*site, jobs.Request) jobs.Info
	// drops has the fields that do not come through, and why.
	drops map[string]string
}

var cronDrops = map[string]string{
	"Key":       "each tick has its own",
	"At":        "the tick is the due time",
	"In":        "the tick is the due time",
	"Replace":   "a tick's key is new",
	"StartBy":   "one instant cannot be the deadline of every tick",
	"Debounce":  "a tick's key is new",
	"Gather":    "a tick's key is new",
	"UniqueFor": "a tick's key is new",
}

var doors = []door{
	{"Go", viaGo, nil},
	{"typed options", viaOptions, nil},
	{"command", viaCommand, nil},
	{"HTTP", viaHTTP, nil},
	{"jobstest", viaKit, nil},
	{"outbox", viaOutbox, nil},
	{"job find", viaFind, nil},
	{"import of a new job", viaImport, nil},
	{"export and import as JSON Lines", viaExport("jsonl"), nil},
	{"export and import as CSV", viaExport("csv"), nil},
	{"cron in Go", viaCronInGo, cronDrops},
	{"cron by the command", viaCronCommand, cronDrops},
	{"cron over HTTP", viaCronHTTP, cronDrops},
	{"retry", viaRetry, map[string]string{
		"At":           "the backoff gives the due time",
		"In":           "the backoff gives the due time",
		"After":        "the wait is over",
		"AfterTimeout": "the wait is over",
	}},
	{"Again", viaAgain, map[string]string{
		"Payload":      "the handler gives new arguments",
		"At":           "the handler gives the delay",
		"In":           "the handler gives the delay",
		"StartBy":      "the deadline was that of the job that is done",
		"StartWithin":  "the deadline was that of the job that is done",
		"Debounce":     "it belongs to a call, and the successor had none",
		"After":        "the wait is over",
		"AfterTimeout": "the wait is over",
	}},
}

func TestEveryFieldComesThroughEveryDoor(t *testing.T) {
	t.Parallel()
	names := fieldNames()
	for _, name := range names {
		if valueOf(full, name).IsZero() {
			t.Fatalf("Request.%s is not filled in: give it a value in full, and pass it through each door", name)
		}
	}
	for _, d := range doors {
		for name := range d.drops {
			if !slices.Contains(names, name) {
				t.Errorf("%s drops %s, which is no field of Request", d.name, name)
			}
		}
		for variant, sent := range variants() {
			if d.name == "Again" && sent.Gather { // it can have no successor
				continue
			}
			t.Run(d.name+"/"+variant, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				d.compare(t, sent, s.asRequest(d.carry(s, sent)))
			})
		}
	}
}

func (d door) compare(t *testing.T, sent, arrived jobs.Request) {
	for _, name := range fieldNames() {
		got, want := valueOf(arrived, name), valueOf(sent, name)
		if want.IsZero() {
			continue // another variant has it
		}
		why, dropped := d.drops[name]
		switch same := reflect.DeepEqual(got.Interface(), want.Interface()); {
		case !same && !dropped:
			t.Errorf("%s: got %v, want %v", name, got, want)
		case same && dropped:
			t.Errorf("%s came through, but should not: %s", name, why)
		}
	}
}

// asRequest works out from a stored job what was asked for.
func (s *site) asRequest(j jobs.Info) jobs.Request {
	r := j.Request()
	r.At, r.StartBy = r.At.UTC(), r.StartBy.UTC()
	r.In = time.Until(j.Due).Round(time.Hour)
	r.StartWithin = j.StartBy.Sub(j.FirstDue)
	r.Replace = string(s.get().Payload) != placeholder
	return r
}

func fieldNames() (names []string) {
	for _, f := range reflect.VisibleFields(reflect.TypeFor[jobs.Request]()) {
		if !f.Anonymous {
			names = append(names, f.Name)
		}
	}
	return names
}

func valueOf(r jobs.Request, field string) reflect.Value {
	return reflect.ValueOf(r).FieldByName(field)
}
