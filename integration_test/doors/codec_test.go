package doors

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
	"github.com/dueq-go/dueq/mover/relay"
	"github.com/dueq-go/dueq/pool"
)

// hexCodec stands in for encryption. It refuses what it did not encode.
type hexCodec struct{}

func (hexCodec) Encode(plain []byte) ([]byte, error) {
	return hex.AppendEncode([]byte("hex:"), plain), nil
}

func (hexCodec) Decode(stored []byte) ([]byte, error) {
	digits, ok := bytes.CutPrefix(stored, []byte("hex:"))
	if !ok {
		return nil, errors.New("no prefix")
	}
	return hex.AppendDecode(nil, digits)
}

const secret = "top-secret"

func TestTheCodecIsAtEveryDoor(t *testing.T) {
	t.Parallel()
	for name, carry := range map[string]func(*site, jobs.Request) jobs.Info{
		"Go": viaGo, "typed options": viaOptions, "HTTP": viaHTTP, "jobstest": viaKit, "Find": viaFindInGo,
		"JSON Lines": viaExport("jsonl"), "CSV": viaExport("csv"), "Restore": viaRestore, "relay": viaRelay, "outbox": viaOutbox,
		"cron in Go": viaCodedCron, "cron over HTTP": viaCronHTTP, "retry": viaRetry, "Again": viaSameAgain, "a batch's Again": viaBatchAgain,
	} {
		for size, padding := range map[string]int{"small": 0, "stored apart": 3000} {
			t.Run(name+"/"+size, func(t *testing.T) {
				t.Parallel()
				s, sent := newSiteWith(t, hexCodec{}), variants()["delays"]
				sent.Payload = fmt.Appendf(nil, `{"id":"1042","card":"%s%s"}`, secret, strings.Repeat(".", padding))
				job := carry(s, sent)
				if job.Payload == nil { // it is from a listing
					var err error
					job, _, err = s.client.Get(t.Context(), job.Ref)
					s.must(err)
				}
				if !bytes.Equal(job.Payload, sent.Payload) || job.Defect != "" {
					t.Errorf("got %.80q with the defect %q", job.Payload, job.Defect)
				}
				s.checkNoPlaintext()
			})
		}
	}
}

func TestTheCodecCoversWhatAJobKeepsBesideItsPayload(t *testing.T) {
	t.Parallel()
	s, set := newSiteWith(t, hexCodec{}), testredis.Namespace(t)+":set"
	member, ref := `{"class":"k","args":1,"id":"1","card":"`+secret+`"}`, jobs.Ref{Queue: "relayed", Kind: "k", Key: "1"}
	signal := jobs.DefineSignal[string]("go")
	var r jobs.Registry
	r.HandleMatch("*", func(ctx context.Context, j *jobs.Job[[]byte]) error {
		saved, stepErr := jobs.Step(ctx, "s", func(ctx context.Context) (string, error) { return secret, j.Checkpoint(ctx, []byte(secret)) })
		first, _, firstErr := signal.Wait(ctx, time.Hour)
		_, _, lastErr := jobs.DefineSignal[int]("end").Wait(ctx, time.Hour)
		return cmp.Or(stepErr, firstErr, lastErr, jobs.SetResult(ctx, []string{saved, first, string(j.Args), string(j.Original)}))
	}, jobs.Queue(ref.Queue))
	testredis.Do(t, set, "ZADD", set, 1, member)
	s.background(func(ctx context.Context) error {
		return relay.Zset(ctx, s.client, relay.ZsetConfig{Key: set, NoOffset: true, Queue: ref.Queue, Kind: "k"})
	})
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &r, pool.Config{}) })
	testredis.Eventually(t, "the job has the signal", func() bool {
		result, err := signal.Send(t.Context(), s.client, ref, secret)
		return result == jobs.SignalKept && err == nil
	})
	testredis.Eventually(t, "it waits for its end", func() bool { job, _, _ := s.client.Get(t.Context(), ref); return job.WaitsFor == "end" })
	s.checkNoPlaintext()

	duplicate, err := s.client.Schedule(t.Context(), jobs.Request{Ref: ref})
	_, sendErr := jobs.DefineSignal[int]("end").Send(t.Context(), s.client, ref, 0)
	s.must(cmp.Or(err, sendErr))
	if got, err := jobs.Await[[]string](t.Context(), s.client, duplicate[0]); !slices.Equal(got, []string{secret, secret, secret, member}) {
		t.Errorf("got %q: %v", got, err)
	}
	s.checkNoPlaintext()
}

// checkNoPlaintext reads every key of the namespace.
func (s *site) checkNoPlaintext() {
	reads := map[string][]any{
		"hash": {"HGETALL"}, "zset": {"ZRANGE", 0, -1}, "list": {"LRANGE", 0, -1}, "set": {"SMEMBERS"}, "stream": {"XRANGE", "-", "+"}, "string": {"GET"},
	}
	for _, key := range testredis.Keys(s.t, s.namespace) {
		keyType := fmt.Sprintf("%s", testredis.Do(s.t, key, "TYPE", key))
		if keyType == "none" {
			continue
		}
		read := reads[keyType]
		text := fmt.Sprintf("%s", testredis.Do(s.t, key, fmt.Sprint(read[0]), slices.Concat([]any{key}, read[1:])...))
		// The second is how a cron's definition would have the payload's start: in base64.
		if strings.Contains(text, secret) || strings.Contains(text, "eyJpZCI6") {
			s.t.Errorf("%s holds plaintext: %.300q", key, text)
		}
	}
}

func viaFindInGo(s *site, r jobs.Request) jobs.Info {
	s.schedule(r)
	found, err := s.client.Find(s.t.Context(), r.Key)
	s.must(err)
	return found.Jobs[0].Info
}

// viaRestore takes the job from a client that has no codec.
func viaRestore(s *site, r jobs.Request) jobs.Info {
	_, err := s.client.Restore(s.t.Context(), []jobs.Info{viaGo(newSite(s.t), r)}, jobs.RestoreConfig{Replace: true})
	s.must(err)
	for job, err := range s.client.All(s.t.Context(), jobs.Filter{Queue: r.Queue}) {
		s.must(err)
		return job
	}
	return jobs.Info{}
}

func viaRelay(s *site, r jobs.Request) (job jobs.Info) {
	set := testredis.Namespace(s.t) + ":set"
	testredis.Do(s.t, set, "ZADD", set, 1, r.Payload)
	s.background(func(ctx context.Context) error {
		return relay.Zset(ctx, s.client, relay.ZsetConfig{Key: set, NoOffset: true, Queue: "relayed", Kind: r.Kind})
	})
	testredis.Eventually(s.t, "the member is a job", func() (found bool) {
		var err error
		job, found, err = s.client.Get(s.t.Context(), jobs.Ref{Queue: "relayed", Kind: r.Kind, Key: r.Key})
		return found && err == nil
	})
	return job
}

func viaCodedCron(s *site, r jobs.Request) jobs.Info {
	job := viaCronInGo(s, r)
	crons, err := admin.New(s.client).Crons(s.t.Context(), "", 0)
	s.must(err)
	if !bytes.Equal(crons.Crons[0].Job.Payload, r.Payload) {
		s.t.Errorf("the cron has %.80q", crons.Crons[0].Job.Payload)
	}
	return job
}

func viaSameAgain(s *site, r jobs.Request) jobs.Info {
	return s.afterRun(r, func(_ context.Context, j *jobs.Job[[]byte]) error { return j.Again(time.Hour, j.Args) })
}

func viaBatchAgain(s *site, r jobs.Request) jobs.Info {
	r.In = 0
	s.schedule(r)
	var registry jobs.Registry
	kindOf(r).HandleBatch(&registry, jobs.BatchConfig{}, func(_ context.Context, b *jobs.Batch[[]byte]) error {
		return b.Jobs[0].Again(time.Hour, b.Jobs[0].Args)
	})
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &registry, pool.Config{}) })
	testredis.Eventually(s.t, "the job has run", func() bool { return time.Until(s.get().Due) > time.Minute })
	return s.get()
}

func TestAPayloadThatTheCodecRefusesIsPutOffAndKept(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, hexCodec{})
	s.dueq("", "schedule", full.Kind, "--queue", full.Queue, "--key", full.Key, "--replace", "--payload", "plain")
	if _, found, err := kindOf(full).Get(t.Context(), s.client, full.Key); !found || err == nil {
		t.Errorf("Kind.Get: found %v, %v", found, err)
	}
	_, err := s.client.Restore(t.Context(), []jobs.Info{s.get()}, jobs.RestoreConfig{Replace: true})
	s.must(err)

	var r jobs.Registry
	kindOf(full).Handle(&r, func(context.Context, *jobs.Job[[]byte]) error { return nil })
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &r, pool.Config{}) })
	testredis.Eventually(t, "it is put off", func() bool { return strings.Contains(s.get().Error, "no prefix") })
	if j := s.get(); j.Attempts != 0 || j.Defect != jobs.DefectUndecodable || string(j.Payload) != "plain" {
		t.Errorf("got %+v", j)
	}
}

func TestTheLimitIsOfWhatTheCodecStores(t *testing.T) {
	t.Parallel()
	var r jobs.Registry
	kit := jobstest.New(t, &r, jobstest.Config{Client: jobs.Config{Codec: hexCodec{}, MaxPayload: 100}})
	large := jobs.Request{Ref: full.Ref, Payload: make([]byte, 60)}
	_, scheduleErr := kit.Client.Schedule(t.Context(), large)
	_, cronErr := kit.Client.SetCron(t.Context(), everySecond, jobs.Request{Ref: jobs.Ref{Kind: "k"}, Payload: large.Payload})
	_, restoreErr := kit.Client.Restore(t.Context(), []jobs.Info{{Ref: large.Ref, State: jobs.Ready, Payload: large.Payload}}, jobs.RestoreConfig{})
	for name, err := range map[string]error{"Check": admin.New(kit.Client).CheckRequest(large), "Schedule": scheduleErr, "SetCron": cronErr, "Restore": restoreErr} {
		if !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	kindOf(full).Handle(&r, func(_ context.Context, j *jobs.Job[[]byte]) error { return j.Again(time.Hour, large.Payload) })
	if _, err := kindOf(full).Schedule(t.Context(), kit.Client, nil); err != nil {
		t.Fatal(err)
	}
	if events := kit.Drain(); len(events) != 1 || events[0].Type != jobs.EventDead {
		t.Errorf("Again: got %+v", events)
	}
}
