package steps

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// Sleep returns nil if the sleep has ended, and otherwise parks the job. The first run that reaches
// the sleep saves its end, and later runs use the saved end.
func (r *Run) Sleep(ctx context.Context, name string, end store.When) error {
	step := record.Step{Type: record.StepSleep, Name: name}
	saved, found, err := r.reach(step)
	if err == nil && !found {
		saved, err = r.save(ctx, step, end)
	}
	if err != nil || !saved.Until.After(saved.At) || !saved.Until.After(r.Claimed) {
		return err
	}
	return r.park(saved)
}

// Wait returns a signal's payload, or came = false once the timeout has passed. Until one of the
// two happens, Wait parks the job.
func (r *Run) Wait(ctx context.Context, name string, timeout time.Duration) (payload []byte, came bool, err error) {
	step := record.Step{Type: record.StepWait, Name: name}
	saved, found, err := r.reach(step)
	if err == nil && (!found || saved.Type == record.StepWait) {
		saved, err = r.save(ctx, step, store.When{In: timeout})
	}
	switch {
	case err != nil || saved.Type == record.StepTimeout:
		return nil, false, err
	case saved.Type == record.StepWait:
		return nil, false, r.park(saved)
	}
	payload, err = r.decode(saved)
	return payload, err == nil, err
}

// WaitAny returns the name of the first of the signals to arrive, or "" once the timeout has
// passed. Until one of the two happens, WaitAny parks the job.
func (r *Run) WaitAny(ctx context.Context, name string, timeout time.Duration, signals []string) (first string, err error) {
	step := record.Step{Type: record.StepWaitAny, Name: name, Value: []byte(strings.Join(signals, record.SignalSeparator))}
	saved, found, err := r.reach(step)
	if err == nil && (!found || saved.Type == record.StepWaitAny) {
		if err = r.checkAnyOf(signals); err == nil {
			saved, err = r.save(ctx, step, store.When{In: timeout})
		}
	}
	switch {
	case err != nil:
		return "", err
	case saved.Type == record.StepWaitAny:
		return "", r.park(saved)
	}
	return string(saved.Value), nil
}

func (r *Run) checkAnyOf(signals []string) error {
	if len(signals) == 0 || len(signals) > record.MaxAnyOf {
		return record.Invalid("the wait is for %d signals: give 1 to %d", len(signals), record.MaxAnyOf)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range signals {
		if r.saved[(&record.Step{Type: record.StepWait, Name: name}).Field()].Type == record.StepTimeout {
			return record.Invalid("an earlier Wait for %q has timed out, so that signal is now refused as too late: use WaitAny for both waits", name)
		}
		if err := r.Limits.CheckName("signal name", name); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) park(at record.Step) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.effects.Parked = cmp.Or(r.effects.Parked, &at)
	return errParked
}
