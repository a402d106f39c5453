package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

var errPlanned = errors.New("failed as planned")

func handlers(log *journal, kinds []jobs.Kind[task]) *jobs.Registry {
	var r jobs.Registry
	for _, kind := range kinds {
		kind.Handle(&r, func(ctx context.Context, j *jobs.Job[task]) error {
			id, intact := identify(j)
			payload := "intact"
			if !intact {
				payload = "corrupt"
			}
			event := "start"
			if j.Kind == indexKind.Name() {
				event = "index"
			}
			deadline, _ := ctx.Deadline() // it counts from when the worker got the job
			claim := line{event: "claim", job: id, time: j.Start, number: int((timeout - time.Until(deadline)).Microseconds())}
			start := log.write(claim, line{event: event, job: id, time: j.Due, number: j.Attempt, word: payload})
			outcome, err := handle(ctx, j)
			retry := time.Now()
			if outcome != "died" {
				retry = retry.Add(retryDelay)
			}
			log.write(line{event: "end", job: id, time: retry, number: start, word: outcome})
			return err
		})
	}
	return &r
}

func handle(ctx context.Context, j *jobs.Job[task]) (outcome string, err error) {
	t := j.Args
	if t.Takes >= time.Second {
		fmt.Println("busy") // for a fault that must hit a running job
	}
	switch {
	case t.Takes > 0 && !sleep(ctx, t.Takes):
		return "interrupted", ctx.Err()
	case t.Doomed:
		return "permanent", jobs.Permanent(errPlanned)
	case j.Due.UnixMilli() < t.DiesUntil:
		return "died", jobs.Permanent(errPlanned)
	case t.FailAlways, t.FailOnce && j.Attempt == 1:
		return "failed", jobs.RetryAfter(retryDelay, errPlanned)
	case j.Due.UnixMilli() < t.SnoozeUntil && t.Again:
		return "snoozed", j.Again(retryDelay, t)
	case j.Due.UnixMilli() < t.SnoozeUntil:
		return "snoozed", jobs.Snooze(retryDelay)
	}
	return "done", nil
}

// identify returns a job's number in the journal, and whether it is as it was sent.
func identify(j *jobs.Job[task]) (id int, intact bool) {
	if _, text, ok := strings.Cut(j.Key, "@"); ok {
		tick, err := time.Parse(time.RFC3339, text)
		return tickNumber(j.Args.ID, j.Due), err == nil && tick.Equal(j.Due)
	}
	return j.Args.ID, bytes.Equal(j.Args.Filler, j.Args.filler())
}
