package run

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestRunContext(t *testing.T) {
	t.Parallel()
	type key struct{}
	parent, end := context.WithCancel(context.WithValue(t.Context(), key{}, "kept"))
	end()
	ask := func(c *runContext) { _ = c.Done() }
	for name, test := range map[string]struct {
		timeout time.Duration
		steps   []func(*runContext)
		want    error
	}{
		"outlives its parent":   {time.Hour, nil, nil},
		"times out":             {-time.Second, nil, context.DeadlineExceeded},
		"cancelled unasked":     {time.Hour, []func(*runContext){func(c *runContext) { c.cancel(nil) }}, context.Canceled},
		"released unasked":      {time.Hour, []func(*runContext){(*runContext).release}, context.Canceled},
		"released once asked":   {time.Hour, []func(*runContext){ask, (*runContext).release}, context.Canceled},
		"released after expiry": {-time.Second, []func(*runContext){(*runContext).release}, context.DeadlineExceeded},
	} {
		c := &runContext{parent: parent, deadline: time.Now().Add(test.timeout)}
		for _, step := range test.steps {
			step(c)
		}
		child, stop := context.WithCancel(c)
		if !errors.Is(child.Err(), test.want) || child.Value(key{}) != "kept" {
			t.Errorf("%s: got %v and the value %v, want %v", name, child.Err(), child.Value(key{}), test.want)
		}
		stop()
		c.release()
	}
}
