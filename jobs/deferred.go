package jobs

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
)

// Package outbox makes a copy of a client, and gives it an outbox. That copy sends no change to Redis.
type outboxPocket = hidden.Pocket[store.Outbox] //nolint:unused // reached through hidden.OpenPocket

func (c *Client) outbox() store.Outbox { return *hidden.OpenPocket(c) }

// deferRequests is storeRequests for a client that has an outbox.
func (c *Client) deferRequests(ctx context.Context, requests []Request) ([]Receipt, error) {
	changes, receipts := make([]store.Change, len(requests)), make([]Receipt, len(requests))
	for i := range requests {
		j, err := c.encoded(requests[i].job())
		var q *store.Queue
		if err == nil {
			q, err = c.complete(requests[i].Queue, &j)
		}
		if err != nil {
			return nil, changeError(numbered(err, i, len(requests)))
		}
		changes[i] = store.Change{Op: store.OpSchedule, Queue: q.Name, Job: j}
		receipts[i] = Receipt{Ref: refOf(q.Name, j.ID), Status: Deferred}
	}
	if err := c.deferChanges(ctx, changes...); err != nil {
		return nil, err
	}
	return receipts, nil
}

func (c *Client) deferChanges(ctx context.Context, changes ...store.Change) error {
	if err := c.outbox()(ctx, changes); err != nil {
		return fmt.Errorf("%w: %w", ErrNotStored, err)
	}
	return nil
}
