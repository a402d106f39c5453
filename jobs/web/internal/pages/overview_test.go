package pages

import (
	"errors"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestVerdict(t *testing.T) {
	t.Parallel()
	now, late := time.Now(), 5*time.Second
	for _, c := range []struct {
		q      jobs.QueueInfo
		leader string
		want   verdict
	}{
		{jobs.QueueInfo{Late: 20 * time.Millisecond, Ready: 1, Workers: 1}, "m", verdict{good, "All jobs are on time", "No due job has waited as long as a second."}},
		{jobs.QueueInfo{Late: late, Ready: 1200, Workers: 1}, "m", verdict{warn, "Queue q is 5s late", "Workers are busy. 1,200 jobs ready and waiting."}},
		{jobs.QueueInfo{Late: time.Hour, Ready: 1, Paused: true}, "m", verdict{bad, "Queue q is 1h late", "Paused, no worker. 1 job ready and waiting."}},
		{jobs.QueueInfo{Late: late, Workers: 1, Paused: true, Resumes: now.Add(time.Minute)}, "m", verdict{warn, "Queue q is 5s late", "Paused for another 1m."}},
		{jobs.QueueInfo{Late: late, Scheduled: 1, NextDue: now.Add(-late), Workers: 1}, "", verdict{warn, "Queue q is 5s late", "No mover."}},
		{jobs.QueueInfo{Late: late, Scheduled: 1, NextDue: now.Add(-late), Workers: 1}, "m", verdict{warn, "Queue q is 5s late", "The mover is behind."}},
		{jobs.QueueInfo{Late: late, Ready: 1, Processing: 2, Concurrency: 2, Workers: 1}, "m", verdict{warn, "Queue q is 5s late", "Limited to 2 at a time. 1 job ready and waiting."}},
		{jobs.QueueInfo{Late: late, Ready: 1, Concurrency: 2, Rate: jobs.Rate{Starts: 5, Per: time.Second}, Limited: true, Workers: 1}, "m", verdict{warn, "Queue q is 5s late", "Limited to 5/s. 1 job ready and waiting."}},
		{jobs.QueueInfo{Late: late, Ready: 1, Rate: jobs.Rate{Starts: 1000, Per: time.Second}, Workers: 1}, "m", verdict{warn, "Queue q is 5s late", "Workers are busy. 1 job ready and waiting."}},
		{jobs.QueueInfo{Late: late, Ready: 2, Suspects: 2, Workers: 1}, "m", verdict{warn, "Queue q is 5s late", "2 suspects of killing a worker, run one at a time. 2 jobs ready and waiting."}},
		{jobs.QueueInfo{Err: errors.New("WRONGTYPE")}, "m", verdict{bad, "Queue q cannot be read", "Whether its jobs are late is unknown."}},
	} {
		c.q.Name, c.q.Now = "q", now
		if got := judge([]queueRow{{QueueInfo: c.q, Tone: lateness(c.q), Reasons: reasons(c.q, c.leader)}}, false); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
