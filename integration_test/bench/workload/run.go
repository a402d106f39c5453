package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/pprof"
)

// A system is a queue's two sides.
type system struct {
	open func(t *Task) (producer, error) // nil for the floor, which only schedules in batches
	// scheduleBatches stores many jobs with each call. It is nil for the peers.
	scheduleBatches func(t *Task) (Result, error)
	// work returns once ctx has ended and the running jobs are acknowledged.
	work func(ctx context.Context, t *Task, handled func(Order)) error
}

// dueq and released are the same code here. They differ in what the program is built against.
var systems = map[string]system{
	"dueq":     {open: openDueqProducer, scheduleBatches: scheduleDueqBatches, work: WorkDueq},
	"released": {open: openDueqProducer, scheduleBatches: scheduleDueqBatches, work: WorkDueq},
	"asynq":    {open: openAsynqProducer, work: workAsynq},
	"gocraft":  {open: openGocraftProducer, work: workGocraft},
	"floor":    {scheduleBatches: scheduleFloor, work: workFloor},
}

// Run is the main of a child process.
func Run(text string) error {
	var t Task
	if err := json.Unmarshal([]byte(text), &t); err != nil {
		return err
	}
	s, ok := systems[t.System]
	if !ok {
		return fmt.Errorf("there is no system %q", t.System)
	}
	if t.Profile != "" {
		file, err := os.Create(t.Profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Println()
	r, err := s.run(&t)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func (s system) run(t *Task) (Result, error) {
	switch {
	case t.Verb == "work":
		return s.measureWork(t)
	case t.Verb == "schedule" && s.scheduleBatches != nil && (t.Bulk || s.open == nil):
		return s.scheduleBatches(t)
	case s.open == nil:
		return Result{}, fmt.Errorf("%s has no verb %q", t.System, t.Verb)
	default:
		return s.measureCalls(t)
	}
}
