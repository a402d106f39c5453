package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func expect(t *testing.T, logged *test.Hook, want ...string) {
	t.Helper()
	var got []string
	for _, e := range logged.AllEntries() {
		got = append(got, e.Message)
	}
	logged.Reset()
	if !slices.Equal(got, want) {
		t.Errorf("logged %q, want %q", got, want)
	}
}

func TestARepeatedFailureIsSummedUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		log, logged := test.NewNullLogger()
		l := NewOutages(log)
		l.Note("move", nil)
		l.Note("move", context.Canceled)
		expect(t, logged)
		for range 45 {
			l.Note("move", errors.New("broken"))
			time.Sleep(time.Second)
		}
		l.Note("move", nil)
		expect(t, logged, "cannot move; trying again", "still cannot move", "can move again")
	})
}

func TestAnOutageIsOneIncidentForAllTasks(t *testing.T) {
	t.Parallel()
	target, err := conn.Parse(fmt.Sprint("127.0.0.1:", testredis.FreePort(t)), nil)
	if err != nil {
		t.Fatal(err)
	}
	c := conn.New(target, time.Second)
	defer c.Close()
	away := c.Try(t.Context(), "k", func(*conn.Conn) error { return nil })

	log, logged := test.NewNullLogger()
	l := NewOutages(log)
	for _, task := range []string{"move", "claim", "sweep"} {
		l.Note(task, away)
	}
	l.Forget("sweep")
	l.Note("move", nil)
	expect(t, logged, "cannot move; trying again")
	l.Note("claim", nil)
	expect(t, logged, "Redis answers again")
}
