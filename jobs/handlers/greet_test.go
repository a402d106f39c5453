package handlers

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestMain(m *testing.M) { testredis.Main(m) }

func isPermanent(err error) bool {
	v, ok := errors.AsType[*dispatch.Verdict](err)
	return ok && v.Action == dispatch.Permanent
}

func Example_greet() {
	fmt.Println(greet(context.Background(), &jobs.Job[greeting]{Args: greeting{Name: "world"}}))
	// Output:
	// Hello, "world"!
	// <nil>
}

func TestGreetNeedsAName(t *testing.T) {
	t.Parallel()
	if err := greet(t.Context(), &jobs.Job[greeting]{}); !isPermanent(err) {
		t.Errorf("err = %v, want a permanent one", err)
	}
}
