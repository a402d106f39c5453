package jobs_test

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestRestoreReproducesWhatWorkersLeft(t *testing.T) {
	for _, state := range []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing, jobs.Dead} {
		t.Run(string(state), func(t *testing.T) {
			from := setup(t)
			from.fill(state, 3)
			to := open(t, testredis.URL(t), jobs.Config{Timeout: patience})
			all := collect(from.c.All(t.Context(), jobs.Filter{}))
			if receipts := must(to.c.Restore(t.Context(), all, jobs.RestoreConfig{})); len(receipts) != 3 {
				t.Fatalf("got receipts %v", receipts)
			}
			for _, want := range all {
				if state == jobs.Processing {
					want.State, want.Worker, want.Start = jobs.Ready, "", time.Time{}
				}
				if got, _, err := to.c.Get(t.Context(), want.Ref); err != nil || !sameButForRevision(got, want) {
					t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
				}
			}
		})
	}
}

func TestRestoreKeepsEveryFieldForEveryCause(t *testing.T) {
	f := setup(t)
	const expired = "it could not start by its deadline"
	for cause, reasons := range map[jobs.Cause][]string{
		jobs.CauseAttempts: {"boom", ""}, jobs.CausePermanent: {expired}, jobs.CauseUnhandled: {"no handler"},
		jobs.CauseCrashes:    {"its worker died while running it, 5 times"},
		jobs.CauseUnreadable: {"the record is unreadable"},
		jobs.CauseExpired:    {expired, expired + "; before that: " + strings.Repeat("x", 2<<10), expired + "; before that: " + expired},
	} {
		for _, reason := range reasons {
			want := jobs.Info{
				Ref: jobs.Ref{Queue: "q", Kind: "k", Key: "1"}, State: jobs.Dead, Cause: cause, Error: reason, Settings: jobs.Settings{Urgent: true, Headers: map[string]string{"a": "b"}, MaxAttempts: 9, StartBy: time.UnixMilli(1e12 + 2)},
				Payload: bytes.Repeat([]byte{0xff}, 5000), PayloadSize: 5000, Attempts: 2, Crashes: 5,
				FirstDue: time.UnixMilli(1e12 + 1), Due: time.UnixMilli(1e12 + 3), Died: time.UnixMilli(1e12 + 4),
			}
			must(f.c.Restore(f.ctx, []jobs.Info{want}, jobs.RestoreConfig{}))
			if got, _, err := f.c.Get(f.ctx, want.Ref); err != nil || !sameButForRevision(got, want) {
				got.Payload, want.Payload = nil, nil
				t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
			}
		}
	}
}

func TestRestoreStoresNothingIfOneJobIsInvalid(t *testing.T) {
	f := setup(t)
	good := jobs.Info{Ref: jobs.Ref{Kind: "k"}, State: jobs.Ready}
	for text, spoil := range map[string]func(*jobs.Info){
		"no state":      func(j *jobs.Info) { j.State = "done" },
		"no cause":      func(j *jobs.Info) { j.State, j.Cause = jobs.Dead, "age" },
		"time of death": func(j *jobs.Info) { j.Died = time.Now() },
		"crashes":       func(j *jobs.Info) { j.Crashes = 8 },
		"no defect":     func(j *jobs.Info) { j.Defect = "old" },
		"is missing":    func(j *jobs.Info) { j.PayloadSize = 5000 },
		"brace":         func(j *jobs.Info) { j.Queue = "{" },
	} {
		bad := good
		spoil(&bad)
		if _, err := f.c.Restore(f.ctx, []jobs.Info{good, bad}, jobs.RestoreConfig{}); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	f.check(admin.New(f.c).CheckJob(good))
	if n := f.count(jobs.Ready); n != 0 {
		t.Errorf("%d jobs were stored", n)
	}
}

func TestRestoreKnowsADefectByItsValueOrItsWording(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Ready, 2)
	raw := must(redis.Bytes(f.tamper("HGET", "jobs", "note\t"+keyOf(1)), nil))
	raw[0] = record.Format + 1
	f.tamper("HSET", "jobs", "note\t"+keyOf(0), "garbage", "note\t"+keyOf(1), raw)
	unreadable, _, _ := f.c.Get(f.ctx, note.Ref(keyOf(0)))
	newer, _, _ := f.c.Get(f.ctx, note.Ref(keyOf(1)))
	if unreadable.Defect != jobs.DefectUnreadable || newer.Defect != jobs.DefectNewerFormat {
		t.Fatalf("got %+v and %+v", unreadable, newer)
	}
	for name, edit := range map[string]func(jobs.Info) jobs.Info{
		"value":   func(j jobs.Info) jobs.Info { j.Key, j.Error = "value", "other words"; return j },
		"wording": func(j jobs.Info) jobs.Info { j.Key, j.Defect = "wording", ""; return j },
	} {
		if _, err := f.c.Restore(f.ctx, []jobs.Info{edit(newer)}, jobs.RestoreConfig{}); !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("a newer record, by its %s: got %v, want ErrInvalid", name, err)
		}
		damaged := edit(unreadable)
		damaged.State, damaged.Cause, damaged.Died = jobs.Ready, "", time.Time{}
		must(f.c.Restore(f.ctx, []jobs.Info{damaged}, jobs.RestoreConfig{}))
		if got, _, err := f.c.Get(f.ctx, damaged.Ref); err != nil || got.State != jobs.Dead || got.Cause != jobs.CauseUnreadable {
			t.Errorf("an unreadable record, by its %s: got %+v, %v; want it dead", name, got, err)
		}
	}
}

// A restored job has a new ticket, and so a new revision.
func sameButForRevision(got, want jobs.Info) bool {
	want.Revision = got.Revision
	return reflect.DeepEqual(got, want)
}
