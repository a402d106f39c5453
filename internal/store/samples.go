package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

var sampleScript = load[sampleArgs, lua.None]("sample")

type sampleArgs struct {
	Was, Sampled string // the field of meta as it was read, and as it is to be
	Buckets      []bucketArg
}

type bucketArg struct {
	Field              string
	Number             string // of its bucket since 1970
	Done, Failed, Late int64  // Late is in ms
}

const (
	// sampledField, of meta, has the totals of done and failed jobs at the last sample, and its
	// time in Unix ms.
	sampledField = "sampled"
	keepSamples  = 25 * time.Hour
)

// A Series is a number of buckets, each of one length of time.
//
// The hash of samples is a ring: it has a field for each bucket, which a later bucket reuses, so
// its size is fixed. The value is the bucket's number, its done and failed jobs, and its worst
// lateness in ms.
type Series struct {
	Bucket  time.Duration
	Buckets int64
	prefix  string
}

// The series that the mover fills.
var (
	LastHour = Series{Bucket: time.Minute, Buckets: 60, prefix: "h"}
	LastDay  = Series{Bucket: 15 * time.Minute, Buckets: 96, prefix: "d"}
)

func (s Series) number(t time.Time) int64 { return t.UnixMilli() / s.Bucket.Milliseconds() }
func (s Series) start(number int64) time.Time {
	return time.UnixMilli(number * s.Bucket.Milliseconds())
}
func (s Series) field(number int64) string { return fmt.Sprint(s.prefix, number%s.Buckets) }

// A Sample is what happened in a queue from one time until the next sample's.
type Sample struct {
	From time.Time
	// Failed counts failed attempts, including those that made a job dead.
	Done, Failed int64
	// Late is the longest that a due job was seen to wait.
	Late time.Duration
}

// spread shares out a sample that ends now among the buckets that it covers. The sample's lateness
// goes to the last bucket.
func (s Series) spread(whole Sample, now time.Time) (buckets []bucketArg) {
	// by returns how many of n had happened by the start of a bucket.
	by := func(n, number int64) int64 {
		if start := s.start(number); !start.After(now) {
			return int64(float64(n) * max(float64(start.Sub(whole.From)), 0) / float64(max(now.Sub(whole.From), 1)))
		}
		return n
	}
	last := s.number(now)
	for n := max(min(s.number(whole.From), last), last-s.Buckets+1); n <= last; n++ {
		b := bucketArg{Field: s.field(n), Number: fmt.Sprint(n), Done: by(whole.Done, n+1) - by(whole.Done, n), Failed: by(whole.Failed, n+1) - by(whole.Failed, n)}
		if n == last {
			b.Late = whole.Late.Milliseconds()
		}
		buckets = append(buckets, b)
	}
	return buckets
}

// totalRuns returns how many runs have succeeded and failed since the queue began.
func (s *Stats) totalRuns() (done, failed int64) {
	return s.Totals[record.Done.String()], s.Totals[record.Failed.String()] + s.Totals[record.Dead.String()]
}

// recentRuns adds up what has not been sampled yet, and the buckets of LastHour that are recent.
func (s *Stats) recentRuns(buckets []string) (sum Sample) {
	var doneBefore, failedBefore int64
	_, _ = fmt.Sscan(s.sampled, &doneBefore, &failedBefore) // before the first sample, all runs count
	done, failed := s.totalRuns()
	sum.Done, sum.Failed = max(done-doneBefore, 0), max(failed-failedBefore, 0)
	for _, value := range buckets {
		var number int64
		if _, err := fmt.Sscan(value, &number, &done, &failed); err == nil && number >= LastHour.number(s.Now.Add(-RecentRuns)) {
			sum.Done, sum.Failed = sum.Done+done, sum.Failed+failed
		}
	}
	return sum
}

// A Sampler adds what happens in a queue to its samples. It is not safe for concurrent use.
type Sampler struct {
	Queue *Queue
	// FromZero says that all the queue's totals are recent, so the first sample may include them.
	FromZero bool
	// Looked is when it last took a sample or found the queue idle, on Redis's clock.
	Looked time.Time
}

// Sample stores what has happened since the last sample, by any mover. For an idle queue it stores
// nothing.
func (s *Sampler) Sample(ctx context.Context) error {
	stats, err := s.Queue.Stats(ctx)
	if err != nil {
		return err
	}
	done, failed := stats.totalRuns()
	var doneBefore, failedBefore, sampledAt int64
	if _, err := fmt.Sscan(stats.sampled, &doneBefore, &failedBefore, &sampledAt); err != nil && !s.FromZero {
		doneBefore, failedBefore = done, failed // it is unknown when those jobs ended
	}
	sample := Sample{From: s.Looked, Done: max(done-doneBefore, 0), Failed: max(failed-failedBefore, 0), Late: stats.Late()}
	if sample.From.IsZero() {
		sample.From = cmp.Or(instant(sampledAt), stats.Now)
	}
	args := sampleArgs{Was: stats.sampled, Sampled: fmt.Sprint(done, failed, stats.Now.UnixMilli())}
	if sample.Done+sample.Failed+sample.Late.Milliseconds() > 0 {
		args.Buckets = append(LastHour.spread(sample, stats.Now), LastDay.spread(sample, stats.Now)...)
	}
	if len(args.Buckets) > 0 || stats.sampled == "" && done+failed > 0 {
		if _, err := try(ctx, s.Queue, sampleScript, &args); err != nil {
			return err
		}
	}
	s.FromZero, s.Looked = done+failed == 0, stats.Now
	return nil
}

// Samples returns a series that ends now, the oldest first, summed over the given queues. With an
// error, the sums cover the queues that could be read.
func (s *Store) Samples(ctx context.Context, queues []string, series Series, now time.Time) ([]Sample, error) {
	first, samples, fields := series.number(now)-series.Buckets+1, make([]Sample, series.Buckets), redis.Args{}
	for i := range series.Buckets {
		samples[i].From, fields = series.start(first+i), append(fields, series.field(first+i))
	}
	values, errs := ReadQueues(ctx, s, PartNames(queues...), nil, func(q *Queue) ([]string, error) {
		r := q.read(ctx, "HMGET", samplesKey, fields...)
		values := r.Texts()
		return values, r.Err()
	})
	for _, ofQueue := range values {
		for i, value := range ofQueue {
			var number, done, failed, late int64
			if _, err := fmt.Sscan(value, &number, &done, &failed, &late); err == nil && number == first+int64(i) {
				sum := &samples[i]
				sum.Done, sum.Failed, sum.Late = sum.Done+done, sum.Failed+failed, max(sum.Late, time.Duration(late)*time.Millisecond)
			}
		}
	}
	return samples, cmp.Or(errs...)
}
