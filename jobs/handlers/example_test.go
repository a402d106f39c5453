package handlers

import (
	"context"
	"errors"
	"fmt"

	"github.com/dueq-go/dueq/jobs"
)

// With a worker running, try it with:
//
//	dueq schedule greet --in 5s --payload '{"name":"world"}'
var greetKind = jobs.Define[greeting]("greet")

type greeting struct {
	Name string `json:"name"`
}

func greet(_ context.Context, j *jobs.Job[greeting]) error {
	if j.Args.Name == "" {
		// No retry would help, so the job is dead at once.
		return jobs.Permanent(errors.New(`nobody to greet: give the payload a "name"`))
	}
	_, err := fmt.Printf("Hello, %q!\n", j.Args.Name)
	return err // any other error is retried
}

func ExampleRegister() {
	r := new(jobs.Registry)
	greetKind.Handle(r, greet) // the line to add to Register
}
