package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func padded(text string, size int) string { return text + strings.Repeat(".", size-len(text)) }

var (
	mostTags = func() (tags []string) {
		for i := range record.MaxTags {
			tags = append(tags, padded(fmt.Sprint("tag ", i), record.DefaultMaxKey))
		}
		return tags
	}()
	largestHeaders = func() map[string]string {
		headers := map[string]string{}
		for i := range 128 {
			headers[padded(fmt.Sprint(i), 16)] = padded("", record.MaxHeaderBytes/128-16)
		}
		return headers
	}()
)

// A jobShape makes the ith job of a test.
type jobShape func(i int) Job

// The largest jobs fill a batch by its bytes, and the smallest with the most tags by their number.
var jobShapes = map[string]jobShape{
	"largest":            largestJob,
	"largest in groups":  func(i int) Job { return inGroup(largestJob(i), padded(fmt.Sprint(i), record.DefaultMaxKey)) },
	"smallest":           smallestJob,
	"smallest in groups": func(i int) Job { return inGroup(smallestJob(i), fmt.Sprint(i)) },
}

func largestJob(i int) Job {
	j := Job{ID: record.ID{Kind: padded("k", record.DefaultMaxName), Key: padded(fmt.Sprint(i), record.DefaultMaxKey)}}
	j.Payload, j.Headers, j.Tags = bytes.Repeat([]byte{'x'}, record.MaxInlinePayload), largestHeaders, mostTags
	j.MaxAttempts, j.UniqueFor = record.MaxAttempts, time.Hour
	return j
}

func inGroup(j Job, group string) Job {
	j.Group, j.Ordered = group, true
	return j
}

// A sizeStage is a queue whose scripts are watched for how many bytes they read.
type sizeStage struct {
	stage
	shape jobShape
}

// sizeJobs is more than any batch.
const sizeJobs = maxMove + 10

func (s sizeStage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s sizeStage) jobs(change func(*Job)) (jobs []Job) {
	for i := range sizeJobs {
		jobs = append(jobs, s.shape(i))
		change(&jobs[i])
		s.must(jobs[i].Check(s.q.store.Limits, s.q.Name))
	}
	return jobs
}

func (s sizeStage) fill(change func(*Job)) { schedule(s.T, s.q, s.jobs(change)...) }

func (s sizeStage) has(scheduled, ready, processing, dead int) {
	s.Helper()
	stats, err := s.q.Stats(s.Context())
	s.must(err)
	if got, want := [4]int{stats.Scheduled, stats.Ready, stats.Processing, stats.Dead}, [4]int{scheduled, ready, processing, dead}; got != want {
		s.Fatalf("scheduled, ready, processing and dead are %v, want %v", got, want)
	}
	tag, err := s.q.store.Tag(s.Context(), s.shape(0).Tags[0])
	s.must(err)
	if tag.Pending != scheduled+ready+processing {
		s.Fatalf("the tag has %+v", tag)
	}
}

func (s sizeStage) inBatches(change func([]Target) error) {
	for first := 0; first < sizeJobs; first += maxBatch {
		var targets []Target
		for i := first; i < min(first+maxBatch, sizeJobs); i++ {
			targets = append(targets, Target{ID: s.shape(i).ID})
		}
		s.must(change(targets))
	}
}

func (s sizeStage) claim() (*Member, []Delivery) {
	m := s.q.Join(rand.Text(), time.Hour, Profile{Concurrency: sizeJobs})
	return m, claimAll(s.T, m)
}

func (s sizeStage) acknowledge(m *Member, claimed []Delivery, with Ack) {
	var acks []*Ack
	for i := range claimed {
		acks = append(acks, new(with))
		acks[i].Of, acks[i].End = &claimed[i], time.Now()
	}
	for len(acks) > 0 {
		n := Fit(acks)
		_, err := m.Exchange(s.Context(), ExchangeRequest{Acks: acks[:n]})
		s.must(err)
		for _, a := range acks[:n] {
			if a.Status == Resend {
				acks = append(acks, a)
			}
		}
		acks = acks[n:]
	}
}

func (s sizeStage) moveAll() {
	testredis.Eventually(s, "all are moved", func() bool {
		_, next, err := s.q.Move(s.Context())
		s.must(err)
		return next.Job < 0
	})
}

func (s sizeStage) count(state State) (n int) {
	for at := (&Cursor{}); at != nil; {
		page, next, err := s.q.Whole().List(s.Context(), Selection{State: state}, *at)
		if state == "" {
			page, next, err = s.q.Whole().Scan(s.Context(), *at)
		}
		s.must(err)
		n, at = n+len(page), next
	}
	return n
}

// trim sweeps with room for no dead job.
func (s sizeStage) trim() {
	for swept := (Swept{More: true}); swept.More; {
		var err error
		swept, err = s.q.Sweep(s.Context(), &Retention{DeadFor: time.Hour, History: DefaultHistory, HistoryFor: time.Hour})
		s.must(err)
	}
}

func asItIs(*Job) {}

var largestTransitions = map[string]func(s sizeStage){
	"schedule, duplicate, replace, reschedule, move and cancel": func(s sizeStage) {
		later := func(j *Job) { j.When.In = time.Hour }
		s.fill(later)
		s.fill(func(j *Job) { j.Record = record.Record{} })
		s.fill(func(j *Job) { j.Headers, j.Payload, j.Replace, j.When.In = nil, nil, true, time.Hour })
		s.fill(func(j *Job) { j.Replace, j.When.In = true, time.Hour })
		s.has(sizeJobs, 0, 0, 0)
		s.inBatches(func(targets []Target) error {
			_, _, err := s.q.Reschedule(WithActor(s.Context(), padded("", 200)), targets, When{In: time.Millisecond}, false)
			return err
		})
		s.moveAll()
		s.has(0, sizeJobs, 0, 0)
		if listed, scanned := s.count(Ready), s.count(""); listed != sizeJobs || scanned != sizeJobs {
			s.Errorf("listed %d and scanned %d", listed, scanned)
		}
		s.inBatches(func(targets []Target) error {
			_, err := s.q.Cancel(WithActor(s.Context(), padded("", 200)), targets, false)
			return err
		})
		s.trim()
		s.has(0, 0, 0, 0)
	},
	"claim, recover and every outcome": func(s sizeStage) {
		s.fill(asItIs)
		m, _ := s.claim()
		s.has(0, 0, sizeJobs, 0)
		testredis.Do(s, s.q.void, "ZADD", s.q.key(leasesKey), 1, m.id)
		_, err := s.q.Recover(s.Context(), m.id)
		s.must(err)
		longest, result := padded("", record.MaxErrorBytes), make([]byte, record.MaxResult)
		for _, with := range []Ack{
			{Outcome: record.Failed, Error: longest}, {Outcome: record.PutOff, Error: longest}, {Outcome: record.Released},
			{Outcome: record.Parked, Until: longPast}, {Outcome: record.Again, Payload: make([]byte, record.MaxInlinePayload)},
			{Outcome: record.Done, Result: result, KeepResult: time.Hour},
		} {
			s.has(0, sizeJobs, 0, 0)
			m, claimed := s.claim()
			s.acknowledge(m, claimed, with)
			s.must(m.Leave(s.Context()))
		}
		s.has(0, 0, 0, 0)
		s.must(s.q.PurgeResults(s.Context()))
	},
	"expire, revive, die and trim": func(s sizeStage) {
		s.fill(func(j *Job) { j.StartBy = longPast })
		s.claim()
		s.has(0, 0, 0, sizeJobs)
		s.inBatches(func(targets []Target) error {
			_, _, err := s.q.Reschedule(s.Context(), targets, When{}, false)
			return err
		})
		m, claimed := s.claim()
		s.acknowledge(m, claimed, Ack{Outcome: record.Dead, Cause: record.Permanent, Error: padded("", record.MaxErrorBytes)})
		if listed := s.count(Dead); listed != sizeJobs {
			s.Errorf("listed %d", listed)
		}
		if s.trim(); s.shape(0).Ordered { // they hold their lines
			s.has(0, 0, 0, sizeJobs)
			s.fill(asItIs)
			s.has(0, 0, 0, sizeJobs)
			s.inBatches(func(targets []Target) error {
				_, _, err := s.q.Reschedule(s.Context(), targets, When{}, false)
				return err
			})
			m, claimed = s.claim()
			s.acknowledge(m, claimed, Ack{Outcome: record.Dead, Cause: record.Permanent})
			s.inBatches(func(targets []Target) error {
				_, err := s.q.Cancel(s.Context(), targets, false)
				return err
			})
		}
		s.has(0, 0, 0, 0)
	},
	"import dead jobs and taken keys": func(s sizeStage) {
		s.fill(func(j *Job) { j.Dead, j.Cause, j.Died = true, record.Exhausted, longPast })
		s.trim()
		s.has(0, 0, 0, sizeJobs)
		s.inBatches(func(targets []Target) error {
			_, err := s.q.Cancel(s.Context(), targets, false)
			return err
		})
		var keys []TakenKey
		for _, j := range s.jobs(asItIs) {
			keys = append(keys, TakenKey{ID: j.ID, Until: time.Now().Add(time.Hour)})
		}
		s.must(s.q.TakeKeys(s.Context(), keys))
		_, err := s.q.Schedule(s.Context(), s.jobs(asItIs))
		s.must(err)
		s.has(0, 0, 0, 0)
	},
	"follow-ups of small runs": func(s sizeStage) {
		s.fill(func(j *Job) { j.Record = record.Record{} })
		m, claimed := s.claim()
		s.fill(func(j *Job) { j.Debounce, j.UniqueFor = &record.Debounce{}, 0 })
		s.claim()
		s.has(sizeJobs, 0, 0, 0)
		s.acknowledge(m, claimed, Ack{Outcome: record.Done})
		s.moveAll()
		s.has(0, sizeJobs, 0, 0)
	},
	"wait for a tag, and be cancelled by one": func(s sizeStage) {
		s.fill(func(j *Job) { j.After = padded("awaited", record.DefaultMaxKey) })
		s.has(sizeJobs, 0, 0, 0)
		_, err := s.q.CheckTags(s.Context())
		s.must(err)
		s.has(0, sizeJobs, 0, 0)
		if n, err := s.q.store.CancelTag(s.Context(), s.shape(0).Tags[0], false); n != sizeJobs || err != nil {
			s.Errorf("cancelled %d, %v", n, err)
		}
		s.has(0, 0, 0, 0)
	},
	"wait for a tag each, and have those listed again": func(s sizeStage) {
		later := []any{s.q.key(tagDueKey)}
		s.fill(func(j *Job) {
			j.After = padded(fmt.Sprint("awaited ", len(later), "."), max(len(j.Key), 20))
			later = append(later, record.LastDue.UnixMilli(), j.After)
		})
		testredis.Do(s.T, s.q.void, "ZADD", later...)
		s.must(s.q.RelistTags(s.Context()))
		for more, err := true, error(nil); more; s.must(err) {
			more, err = s.q.CheckTags(s.Context())
		}
		s.has(0, sizeJobs, 0, 0)
	},
	"the rows of an outbox": func(s sizeStage) {
		for _, op := range []Op{OpSchedule, OpReschedule, OpSignal, OpCancel} {
			var rows []Row
			for _, j := range s.jobs(func(j *Job) { j.When.In = time.Hour }) {
				if op != OpSchedule {
					j.Record = record.Record{}
				}
				rows = append(rows, Row{Mark: rand.Text(), Change: Change{Op: op, Job: j, Signal: "s"}})
			}
			if n, refused, err := s.q.Forward(s.Context(), rows, time.Now().Add(time.Hour)); n != sizeJobs || len(refused) > 0 || err != nil {
				s.Fatalf("%s: forwarded %d, refused %v: %v", op, n, refused, err)
			}
			if op != OpCancel {
				s.has(sizeJobs, 0, 0, 0)
			}
		}
		s.has(0, 0, 0, 0)
	},
	"retrying, listed by tag, and at a capacity": func(s sizeStage) {
		s.must(s.q.ChangeFlow(s.Context(), FlowChange{Capacity: new(sizeJobs)}))
		s.fill(asItIs)
		if _, err := s.q.Schedule(s.Context(), s.jobs(func(j *Job) { j.Key = "+" + j.Key[:len(j.Key)-min(len(j.Key)/100, 1)] })); !errors.Is(err, ErrQueueFull) {
			s.Errorf("got %v from a full queue", err)
		}
		m, claimed := s.claim()
		s.acknowledge(m, claimed, Ack{Outcome: record.Failed, Error: padded("", record.MaxErrorBytes), Delay: time.Hour})
		tagged := 0
		for at := (&Cursor{}); at != nil; {
			page, next, err := s.q.Whole().List(s.Context(), Selection{Tag: s.shape(0).Tags[0]}, *at)
			s.must(err)
			tagged, at = tagged+len(page), next
		}
		if retrying := s.count(Retrying); retrying != sizeJobs || tagged != sizeJobs {
			s.Errorf("listed %d as retrying, and %d by their tag", retrying, tagged)
		}
		_, _, err := s.q.Forward(s.Context(), []Row{{Mark: "m", Change: Change{Op: OpCancelTag, Tag: s.shape(0).Tags[0]}}}, time.Now().Add(time.Hour))
		s.must(err)
		s.has(0, 0, 0, 0)
	},
	"a renamed kind": func(s sizeStage) {
		s.fill(asItIs)
		present := record.Name{Queue: s.q.Name, Kind: padded("present", record.DefaultMaxName)}
		s.must(s.q.store.Declare(s.Context(), []record.Name{present, {Queue: s.q.Name, Kind: s.shape(0).Kind}}))
		s.fill(func(j *Job) { j.Kind, j.Replace = present.Kind, true })
		m, claimed := s.claim()
		for i := range claimed[:3] {
			ack := &Ack{Of: &claimed[i], Outcome: record.Again, Payload: make([]byte, record.DefaultMaxPayload), End: time.Now(), Delay: time.Hour}
			moved, err := s.q.MoveSuccessor(s.Context(), ack, present)
			s.must(err)
			s.acknowledge(m, claimed[i:i+1], Ack{Outcome: record.Again, Moved: moved})
		}
		s.has(3, 0, sizeJobs-3, 0)
		s.inBatches(func(targets []Target) error {
			_, err := s.q.Cancel(s.Context(), targets, false)
			return err
		})
		s.has(0, 0, 0, 0)
	},
	"the most gathered": func(s sizeStage) {
		const keys = 20
		calls := s.jobs(func(j *Job) { j.Gather, j.Debounce, j.UniqueFor = true, &record.Debounce{}, 0 })[:keys]
		call := func(size int) {
			for i := range calls {
				calls[i].Payload = make([]byte, size)
			}
			schedule(s.T, s.q, calls...)
		}
		call(record.DefaultMaxPayload)
		m, claimed := s.claim()
		for _, d := range claimed {
			_, err := s.q.TakeGathered(s.Context(), &d)
			s.must(err)
		}
		call(record.DefaultMaxPayload - 100)
		call(10)
		s.acknowledge(m, claimed, Ack{Outcome: record.Done})
		s.moveAll()
		s.has(0, keys, 0, 0)
	},
	"ticks": func(s sizeStage) {
		for i, j := range s.jobs(asItIs) {
			c := Cron{Name: padded(fmt.Sprint(i), record.DefaultMaxName), Spec: "@daily", Kind: j.Kind, Payload: j.Payload, SkipOverlap: true}
			c.Headers, c.Tags, c.Group = j.Headers, j.Tags, j.Group
			_, err := s.q.SetCron(s.Context(), c)
			s.must(err)
			testredis.Do(s, s.q.void, "ZADD", s.q.key(ticksKey), time.Now().Add(-time.Hour).UnixMilli(), c.Name)
		}
		for fired := (Fired{}); fired.Next == 0; {
			var err error
			fired, err = s.q.FireCrons(s.Context(), Uptime{Grace: 2 * time.Hour})
			s.must(err)
		}
		if stats, err := s.q.Stats(s.Context()); err != nil || stats.Ready+stats.Scheduled < sizeJobs {
			s.Errorf("the queue has %+v, %v", stats, err)
		}
	},
	"mend stranded jobs": func(s sizeStage) {
		s.fill(asItIs)
		testredis.Do(s, s.q.void, "DEL", s.q.key(readyKey), s.q.key(linesKey), s.q.key(tagJobsKey))
		_, err := s.q.Repair(s.Context(), FullSpeed)
		s.must(err)
		s.moveAll()
		s.claim()
		s.has(0, 0, sizeJobs, 0)
	},
	"the most steps": func(s sizeStage) {
		j := s.shape(0)
		for i := range record.MaxSteps {
			step := record.Step{Type: record.StepValue, Name: padded(fmt.Sprint(i), record.DefaultMaxName), Value: make([]byte, record.MaxStepBytes/record.MaxSteps)}
			j.Steps = append(j.Steps, step)
		}
		j.Steps = append(j.Steps, record.Step{Type: record.StepCheckpoint}, record.Step{Type: record.StepProgress})
		j.Payload = make([]byte, record.DefaultMaxPayload)
		s.must(j.Check(s.q.store.Limits, s.q.Name))
		schedule(s.T, s.q, j)
		m, claimed := s.claim()
		if steps, err := s.q.Steps(s.Context(), claimed[0].Ticket); err != nil || len(steps) != len(j.Steps) {
			s.Errorf("read %d steps, %v", len(steps), err)
		}
		s.acknowledge(m, claimed, Ack{Outcome: record.Done})
		s.has(0, 0, 0, 0)
	},
}

// maxScriptBytes is the most that any script may take from Redis, at the default limits: a batch of records
// for each of its parts, with what it reads before it has counted, and the tickets and entries that go with them.
const maxScriptBytes = 5 * maxBatchBytes

func TestEveryTransitionTakesItsLargestBatchOfTheLargestJobs(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	for shapeName, shape := range jobShapes {
		for name, transition := range largestTransitions {
			t.Run(shapeName+"/"+name, func(t *testing.T) {
				s := sizeStage{stage: newStage(t), shape: shape}
				s.q = s.q.store.Queue(watchedQueue)
				t.Cleanup(func() { _ = s.q.drop(context.Background()) })
				transition(s)
				if mended, err := s.q.Repair(t.Context(), FullSpeed); err != nil || mended.Total() > 0 {
					t.Errorf("the audit mends %+v, %v", mended.Counts, err)
				}
				most, _ := redis.Int(testredis.Do(t, s.q.void, "HGET", s.q.prefix+watchKey, "most read"), nil)
				if most == 0 || most > maxScriptBytes {
					t.Errorf("a script read %d bytes, want at most %d", most, maxScriptBytes)
				}
				t.Logf("a script read %d bytes", most)
			})
		}
	}
}

// smallestJob is so small that only the number of such jobs ends a batch, and has the most tags.
func smallestJob(i int) Job {
	j := Job{ID: record.ID{Kind: "k", Key: fmt.Sprint(i)}}
	j.Tags = []string{"1", "2", "3", "4", "5", "6", "7", "8"}
	return j
}

// claimAll has a pool claim until nothing more is ready, and returns what it got.
func claimAll(t *testing.T, m *Member) (claimed []Delivery) {
	t.Helper()
	for more := true; more; {
		result, err := m.Exchange(t.Context(), ExchangeRequest{Want: MaxClaim})
		if err != nil {
			t.Fatal(err)
		}
		claimed, more = append(claimed, result.Claimed...), result.More
	}
	return claimed
}

func TestPlainJobsRunAmongExpiredOnesWithTags(t *testing.T) {
	s := newStage(t)
	testredis.NeedReal(t)
	jobs := make([]Job, 5005)
	for i := range jobs {
		jobs[i] = smallestJob(i)
		jobs[i].StartBy = longPast
		if i%1001 == 500 {
			jobs[i].Record = record.Record{}
		}
	}
	schedule(t, s.q, jobs...)
	if n := len(claimAll(t, s.q.Join("pool", time.Hour, Profile{Concurrency: maxBatch}))); n != 5 {
		t.Errorf("%d jobs started, want the 5 plain ones", n)
	}
}
