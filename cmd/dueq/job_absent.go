package main

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/jobs"
)

// absence explains a job that was not found: it is in another queue, its key
// has a job of another kind, or it has run.
func absence(ctx context.Context, c *jobs.Client, job jobs.Ref) string {
	text := "no job " + name(job)
	found, _ := c.Find(ctx, job.Key) // a hint is not worth failing for
	for _, m := range found.Jobs {
		if m.Kind == job.Kind && m.Queue != job.Queue {
			return fmt.Sprintf("%s, but found in queue %s: add --queue %[2]s", text, m.Queue)
		}
	}
	for _, e := range found.History {
		if e.Ref == job && !e.Ignored {
			return fmt.Sprintf("%s: its last outcome was %s at %s", text, e.Type, moment(e.End))
		}
	}
	if len(found.Jobs) > 0 {
		m := found.Jobs[0]
		return fmt.Sprintf("%s, but the key has a job of kind %s in queue %s", text, m.Kind, m.Queue)
	}
	return text
}
