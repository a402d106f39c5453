package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// stepwiseParts are the handlers of some kinds. They print "did WHAT" for each effect, and "holds POINT".
var stepwiseParts = map[string]func(context.Context, *jobs.Job[[]byte], *stage) error{"fulfil": fulfil, "import": importRows}

type stage struct {
	holdAt   string
	released <-chan struct{}
}

func (s *stage) pass(point string) {
	if point == s.holdAt {
		fmt.Println("holds", point)
		<-s.released
	}
}

func fulfil(ctx context.Context, _ *jobs.Job[[]byte], s *stage) error {
	charge, err := jobs.Step(ctx, "charge", func(context.Context) (string, error) {
		fmt.Println("did charge")
		s.pass("in the charge")
		return "charged to hold " + cmp.Or(s.holdAt, "nowhere"), nil
	})
	if err != nil {
		if s.holdAt == "in the charge" {
			<-ctx.Done()
			fmt.Println("refused", errors.Is(context.Cause(ctx), jobs.ErrLeaseLost))
		}
		return err
	}
	s.pass("after the charge")
	parcel, _, err := jobs.DefineSignal[[]byte]("shipped").Wait(ctx, time.Hour)
	if err != nil {
		s.pass("before the parking")
		return err
	}
	s.pass("after the wait")
	if err := jobs.Sleep(ctx, "before the review", 50*time.Millisecond); err != nil {
		s.pass("before the sleep")
		return err
	}
	s.pass("after the sleep")
	fmt.Println("did review")
	return jobs.SetResult(ctx, charge+", "+string(parcel))
}

// importRows goes through 400 rows, from the one that its payload names, with a checkpoint after every tenth.
func importRows(ctx context.Context, j *jobs.Job[[]byte], _ *stage) error {
	row, err := strconv.Atoi(string(j.Args))
	for ; err == nil && row < 400; row++ {
		select {
		case <-jobs.Stopping(ctx):
			return errors.Join(j.Checkpoint(ctx, []byte(strconv.Itoa(row))), jobs.Snooze(0))
		case <-time.After(5 * time.Millisecond):
		}
		fmt.Println("did", row)
		if row%10 == 9 {
			err = j.Checkpoint(ctx, []byte(strconv.Itoa(row+1)))
		}
	}
	return err
}
