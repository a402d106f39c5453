package conn

import (
	"errors"
	"fmt"
	"testing"

	"github.com/gomodule/redigo/redis"
)

func TestErrorsCarryTheirRemedyAndRefusal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		err             error
		problem, remedy string
		refusal         Refusal
	}{
		{explain("a:1", redis.Error("READONLY no")), "read: the Redis at a:1 answers: READONLY no", "the server is a replica; use the primary", ReadOnly},
		{unreachable("a:1", errors.New("refused (twice)")), "read: cannot reach Redis at a:1: refused (twice)", "check that it runs and that the URL is right", NoRefusal},
		{explain("a:1", redis.Error("ERR script tried accessing undeclared key")), "read: the Redis at a:1 answers: ERR script tried accessing undeclared key", derivedKeysRemedy, NoRefusal},
		{explain("a:1", redis.Error("MISCONF failed (see the log)")), "read: MISCONF failed (see the log)", "", DiskFailed},
	} {
		err := fmt.Errorf("read: %w", c.err)
		if problem, remedy := Remedy(err); problem != c.problem || remedy != c.remedy || RefusalOf(err) != c.refusal {
			t.Errorf("got %q, %q, refusal %d\nwant %q, %q, refusal %d", problem, remedy, RefusalOf(err), c.problem, c.remedy, c.refusal)
		}
		if want := c.problem + " (" + c.remedy + ")"; c.remedy != "" && err.Error() != want {
			t.Errorf("got the text %q, want %q", err, want)
		}
	}
}
