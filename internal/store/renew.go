package store

import (
	"context"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

var renewScript = load[renewArgs, lua.None]("renew")

type renewArgs struct {
	Pool  string
	Lease int64 // ms
}

// Renew extends the lease, in one attempt and ahead of other calls. It is safe beside the other methods.
func (m *Member) Renew(ctx context.Context) error {
	_, err := try(conn.Reserved(ctx), m.queue, renewScript, &renewArgs{Pool: m.id, Lease: m.lease.Milliseconds()})
	return err
}
