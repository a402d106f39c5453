package store

import (
	"testing"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A server that loads its data, or has lost its primary, tells the time and refuses every key. If
// that counted against each queue, a mover would line up calls for all its idle queues, and due
// jobs would wait behind them once the server is back.
func TestAServerThatRefusesEveryKeyFailsThePollAndNotItsQueues(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t, "--replica-serve-stale-data", "no")
	s := openStore(t, server.URL(), "dueq")
	polls := []*QueuePoll{s.Queue("a").NewPoll(), s.Queue("b").NewPoll()}
	if _, err := s.Poll(t.Context(), polls); err != nil {
		t.Fatal(err)
	}
	server.Do(t, "REPLICAOF", "127.0.0.1", testredis.FreePort(t))
	if _, err := s.Poll(t.Context(), polls); !conn.Unavailable(err) || polls[0].Refused {
		t.Errorf("the poll gave %v, and Refused is %t", err, polls[0].Refused)
	}
}
