package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
)

// SetResult sets the running job's result, which [Await] returns. The result is encoded as
// arguments are, and can be up to 64 KiB. It is stored only if the job is then done, and is kept
// for an hour, or as long as [KeepResult] says. A stored result does not reserve the job's key.
func SetResult[R any](ctx context.Context, result R) error {
	run, err := steps.From(ctx)
	if err = cmp.Or(err, checkArgs(reflect.TypeFor[R]())); err != nil {
		return err
	}
	plain, err := encode(result)
	if err != nil {
		return Permanent(fmt.Errorf("the work is done, but its result cannot be written: %w", err))
	}
	return run.SetResult(plain)
}

// The errors that [Await] returns for a job that ended without being done.
var (
	ErrDead      = errors.New("the job is dead")
	ErrCancelled = errors.New("the job was cancelled")
	ErrReplaced  = errors.New("the job was replaced")
	// ErrOutcomeGone means that the job is gone, and either its result is no longer kept, or the
	// history no longer says how it ended.
	ErrOutcomeGone = errors.New("the job has ended, and its outcome is no longer kept")
)

// Await waits until the job that a receipt stands for has ended. It ignores other jobs with the
// same key. If the job is done, Await returns its result, or the zero R if it set none. Otherwise
// the error is [ErrDead], [ErrCancelled], [ErrReplaced] or [ErrOutcomeGone], or the error of ctx.
//
// The job may have ended before the call. Await keeps waiting through outages of Redis, so give ctx
// a deadline. All the waits of a client share one connection.
func Await[R any](ctx context.Context, c *Client, receipt Receipt) (result R, err error) {
	isDone := !receipt.TakenUntil.IsZero()
	switch {
	case receipt.Token == "" && isDone:
		return result, nil
	case receipt.Token == "":
		return result, record.Invalid("the receipt has no token: that of a debounced or deferred call has none, since it stands for no one job")
	}
	q, err := c.locate(receipt.Ref)
	token, badToken := store.ParseJobToken(receipt.Token)
	if err = cmp.Or(err, badToken); err != nil {
		return result, err
	}
	end, err := q.Await(ctx, receipt.id(), token)
	if err != nil {
		return result, fmt.Errorf("wait for the job: %w", err)
	}
	// A duplicate of a done job has a token only if the done job had a result.
	if end.ResultGone || isDone && end.Result == nil {
		return result, fmt.Errorf("%w: it was done, but its result has expired, was purged, or found Redis full", ErrOutcomeGone)
	}
	if err := awaitError(end); err != nil || end.Result == nil {
		return result, err
	}
	plain, err := q.Codec().Decode(end.Result)
	if err == nil {
		err = decode(plain, &result)
	}
	return result, err
}

func awaitError(end store.End) error {
	switch end.Outcome {
	case record.Done:
		return nil
	case record.Dead:
		return fmt.Errorf("%w: %s", ErrDead, cmp.Or(end.Reason, "its reason is no longer kept"))
	case record.Cancelled:
		return ErrCancelled
	case record.Replaced:
		return ErrReplaced
	default:
		return ErrOutcomeGone
	}
}
