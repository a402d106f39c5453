package store

import (
	"errors"
	"fmt"

	"github.com/dueq-go/dueq/internal/conn"
)

// ErrNotReplicated marks a change that the primary has made, and too few replicas have confirmed.
var ErrNotReplicated = errors.New("not replicated")

// touch reports whether a client's script must write even when it changes nothing.
// WAIT covers only what its own connection wrote, and a duplicate or a repeat
// vouches for an earlier write.
func (s *Store) touch() bool { return s.Replicas > 0 }

// awaitReplicas waits until the replicas have what c has written.
func (s *Store) awaitReplicas(c *conn.Conn) error {
	if s.Replicas == 0 {
		return nil
	}
	n, allowed, err := c.AwaitReplicas(s.Replicas, s.ReplicaTimeout)
	if errors.Is(err, conn.ErrWaitRefused) {
		return fmt.Errorf("%w: the primary has the change, but %w", ErrNotReplicated, err)
	}
	if err == nil && n < s.Replicas {
		return fmt.Errorf("%w: the primary has the change, but %d of %d replicas confirmed it within %d ms, so a failover may lose it (check the replicas, then repeat the call)",
			ErrNotReplicated, n, s.Replicas, allowed.Milliseconds())
	}
	return err
}
