package relay_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/mover/relay"
)

// An absentDatabase refuses every connection.
type absentDatabase struct{}

func (absentDatabase) Driver() driver.Driver { return nil }
func (absentDatabase) Connect(context.Context) (driver.Conn, error) {
	return nil, errors.New("connection refused")
}

func TestARelayReportsThatItsDatabaseIsAway(t *testing.T) {
	s := newSetShop(t)
	db := sql.OpenDB(absentDatabase{})
	t.Cleanup(func() { _ = db.Close() })
	s.background(func(ctx context.Context) error { return relay.SQL(ctx, s.c, db, relay.SQLConfig{}) })
	testredis.Eventually(t, "the failure is reported", func() bool {
		relays, err := admin.New(s.c).Relays(t.Context())
		s.check(err)
		return len(relays) == 1 && strings.Contains(relays[0].Error, "connection refused")
	})
}
