package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
)

// A producer is a system's client, which many callers share. i is the number of a job in the task.
type producer interface {
	schedule(i int, o Order) error
	// cancel fails if the job is not there.
	cancel(i int) error
	close() error
}

// measureCalls makes the calls that the task's verb names, for one job at a time.
func (s system) measureCalls(t *Task) (Result, error) {
	p, err := s.open(t)
	if err != nil {
		return Result{}, err
	}
	orders := t.Orders()
	var r Result
	switch t.Verb {
	case "schedule":
		r, err = t.calls(t.Jobs, func(i int) error { return p.schedule(i, orders(i)) })
	case "cancel":
		shuffled := rand.Perm(t.Jobs)
		r, err = t.calls(t.Jobs, func(i int) error { return p.cancel(shuffled[i]) })
	case "shop":
		r, err = t.calls(t.Jobs, func(i int) error {
			if err := p.schedule(i, orders(i)); err != nil {
				return err
			}
			if i%10 == 0 {
				return nil // this order is never paid, so its job stays
			}
			return p.cancel(i)
		})
	default:
		err = fmt.Errorf("there is no verb %q", t.Verb)
	}
	return r, cmp.Or(err, p.close())
}
