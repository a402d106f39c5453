package store

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestASampleIsSpreadOverItsTime(t *testing.T) {
	t.Parallel()
	start := time.Unix(0, 0).Add(1000 * time.Hour)
	got := LastHour.spread(Sample{From: start.Add(30 * time.Second), Done: 100, Failed: 1, Late: time.Second}, start.Add(130*time.Second))
	want := []bucketArg{{"h0", "60000", 30, 0, 0}, {"h1", "60001", 60, 0, 0}, {"h2", "60002", 10, 1, 1000}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if n := len(LastHour.spread(Sample{From: start, Done: 1}, start.Add(100*time.Hour))); n != 60 {
		t.Errorf("100 hours fill %d buckets, want 60", n)
	}
	for _, from := range []time.Time{start, start.Add(time.Hour)} { // no time has passed, or the clock has gone back
		if got := LastHour.spread(Sample{From: from, Done: 7}, start); len(got) != 1 || got[0].Done != 7 {
			t.Errorf("from %v: %+v", from, got)
		}
	}
}

func TestSamples(t *testing.T) {
	t.Parallel()
	q := openQueue(t, testredis.Namespace(t))
	count := func(done int) { testredis.Do(t, q.key(metaKey), "HINCRBY", q.key(metaKey), totalPrefix+"done", done) }
	sample := func(s *Sampler, want int64) {
		t.Helper()
		if err := s.Sample(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, series := range []Series{LastHour, LastDay} {
			samples, err := q.store.Samples(t.Context(), []string{q.Name}, series, s.Looked)
			var done int64
			for _, s := range samples {
				done += s.Done
			}
			if err != nil || done != want {
				t.Errorf("%+v has %d done, %v, want %d", series, done, err, want)
			}
		}
	}
	first, second := &Sampler{Queue: q}, &Sampler{Queue: q}
	sample(first, 0)
	if keys := testredis.Keys(t, q.store.Namespace); len(keys) > 0 {
		t.Errorf("an idle queue got the keys %v", keys)
	}
	count(1000)
	sample(second, 0) // it has not seen the queue before, so these may be years old
	count(5)
	sample(first, 5)
	count(2)
	sample(second, 7)
	sample(first, 7)

	later, err := q.store.Samples(t.Context(), []string{q.Name}, LastHour, first.Looked.Add(time.Hour))
	if last := later[len(later)-1]; err != nil || last.Done != 0 {
		t.Errorf("an hour later the same field gives %+v, %v", last, err)
	}
	if ms, _ := testredis.Do(t, q.key(samplesKey), "PTTL", q.key(samplesKey)).(int64); ms <= 0 {
		t.Errorf("the samples expire in %d ms", ms)
	}
}
