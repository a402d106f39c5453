package store

import (
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// The model's tags.

var someTag = rapid.SampledFrom([]string{"t", "ta"})

func drawTags(t *rapid.T, job *Job) {
	job.Tags = rapid.SampledFrom([][]string{nil, nil, {"t"}, {"t"}, {"ta"}, {"t", "ta"}, mostTags}).Draw(t, "tags")
	if after := someTag.Draw(t, "after"); job.Debounce == nil && !slices.Contains(job.Tags, after) && rapid.Bool().Draw(t, "waits") {
		job.After, job.StartBy = after, time.Time{}
	}
}

// joinTags gives a job the tags of its duplicate, if it can take them.
func (j *modelJob) joinTags(tags []string) bool {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Tags, tags))))
	if len(all) > record.MaxTags || slices.Contains(tags, j.storedAfter) {
		return false
	}
	j.Tags = all
	return true
}

// end notes that a job is gone. One that was dead and was not cancelled stays counted as dead.
func (m *model) end(j *modelJob, outcome record.Outcome) {
	if j.state != Dead || outcome == record.Cancelled {
		j.noteEnd(outcome)
	}
	for _, tag := range j.Tags {
		switch counts := m.beside.ended[tag]; {
		case outcome == record.Done:
			counts.Done++
		case outcome == record.Cancelled:
			counts.Cancelled++
		case j.state == Dead:
			counts.Dead++
		}
	}
}

func (m *model) tagCounts(tag string) TagCounts {
	counts := *m.beside.ended[tag]
	counts.Pending = m.count(func(j *modelJob) bool { return slices.Contains(j.Tags, tag) && j.state != Dead })
	counts.Dead += m.count(func(j *modelJob) bool { return slices.Contains(j.Tags, tag) && j.state == Dead })
	return counts
}

func (m *model) checkTags(t *rapid.T) {
	if !m.stepwise {
		return
	}
	tags := slices.Sorted(maps.Keys(m.beside.ended))
	reply, err := retry(m.ctx, m.q, tagLookScript, &tagLookArgs{Tags: tags})
	must(t, err)
	rows := map[string]tagRow{}
	for _, row := range reply.Tags {
		rows[row.Tag] = row
	}
	for _, tag := range tags {
		got, want := tagSnapshot{m.q.Name: rows[tag]}.counts(), m.tagCounts(tag)
		waiting := m.count(func(j *modelJob) bool { return j.After == tag && j.state == Scheduled })
		want.Waiting = got.Waiting
		if got != want || got.Waiting < waiting {
			t.Fatalf("the tag %s has %+v, want %+v and %d waiting", tag, got, want, waiting)
		}
	}
}

// CheckTags is the mover's look at what the queue has listed. It must release exactly the jobs whose tag has ended.
func (m *model) CheckTags(t *rapid.T) {
	if !m.stepwise {
		t.Skip()
	}
	m.Move(t) // or the order of release would decide which jobs wait for the mover
	if rapid.Bool().Draw(t, "after an outage") {
		testredis.Do(m.t, m.q.void, "DEL", m.q.key(tagWatchedKey))
		must(t, m.q.RelistTags(m.ctx))
	}
	m.tendTags(t)
	joins := m.joins
	for _, j := range m.jobs {
		if j.state == Scheduled && j.After != "" && m.tagCounts(j.After).Pending == 0 {
			m.joins = joins // Redis chooses their order
			m.place(j, j.ownDelay)
		}
	}
	m.joins = joins + 1
}

func (m *model) tendTags(t *rapid.T) {
	if more, err := m.q.CheckTags(m.ctx); more || err != nil {
		t.Fatalf("tags are still due after a look in which nothing else changed them: %v", err)
	}
}

func (m *model) CancelTag(t *rapid.T) {
	if !m.stepwise || rapid.IntRange(0, 2).Draw(t, "seldom") > 0 {
		t.Skip()
	}
	tag, interrupt, want := someTag.Draw(t, "tag"), rapid.Bool().Draw(t, "interrupt"), 0
	for id, j := range m.jobs {
		if slices.Contains(j.Tags, tag) {
			m.cancel(id, interrupt)
			want++
		}
	}
	m.cancelled[tag] = m.cancelled[tag] || m.hasOutbox
	if n, err := m.q.store.CancelTag(m.ctx, tag, interrupt); n != want || err != nil {
		t.Fatalf("cancelled %d, want %d: %v", n, want, err)
	}
}
