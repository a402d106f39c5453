package leader

import (
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A lock's end is a time on Redis's clock, so it moves away when that is set back.
func TestALockThatHasGrownIsShortened(t *testing.T) {
	t.Parallel()
	target, err := conn.Parse(testredis.URL(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	l := lock{conn: conn.New(target, time.Minute), key: testredis.Namespace(t) + ":lock", id: "follower", lease: time.Minute}
	defer l.conn.Close()
	take := func(owner string, left time.Duration, before sighting) sighting {
		t.Helper()
		testredis.Do(t, l.key, "SET", l.key, owner, "PX", left.Milliseconds())
		seen, err := l.take(t.Context(), before)
		if err != nil || seen.owner != owner {
			t.Fatalf("saw %+v, %v", seen, err)
		}
		return seen
	}

	first := take("dead", time.Minute, sighting{})
	if seen := take("dead", time.Hour, first); seen.left > l.lease {
		t.Errorf("%v are left of the dead owner's lock, want at most %v", seen.left, l.lease)
	}
	if seen := take("another", time.Hour, first); seen.left < 59*time.Minute {
		t.Errorf("%v are left of a new owner's lock, want its own lease of an hour", seen.left)
	}
}
