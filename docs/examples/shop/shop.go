package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/outbox"
)

type shop struct {
	db     *sql.DB
	outbox *outbox.Box
}

func newShop(client *jobs.Client) (*shop, error) {
	db, err := sql.Open("pgx", os.Getenv("DUEQ_DSN"))
	if err != nil {
		return nil, err
	}
	box, err := outbox.New(client, outbox.Config{Dialect: outbox.Postgres})
	return &shop{db, box}, err
}

func (s *shop) place(ctx context.Context, o Order) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ($1, 'unpaid')`, o.ID); err != nil {
		return err
	}
	if err := closeLater(ctx, s.outbox.In(tx), o); err != nil {
		return err
	}
	return tx.Commit()
}

func (s *shop) pay(ctx context.Context, o Order) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	result, err := tx.ExecContext(ctx, `UPDATE orders SET status = 'paid' WHERE id = $1 AND status = 'unpaid'`, o.ID)
	if err != nil {
		return err
	}
	if n, _ := result.RowsAffected(); n == 0 {
		return fmt.Errorf("order %d is not waiting for payment", o.ID)
	}
	if err := keepOpen(ctx, s.outbox.In(tx), o); err != nil {
		return err
	}
	return tx.Commit()
}

func (s *shop) closeOrder(ctx context.Context, job *jobs.Job[Order]) error {
	log.Println("closing order", job.Args.ID)
	_, err := s.db.ExecContext(ctx, `UPDATE orders SET status = 'closed' WHERE id = $1 AND status = 'unpaid'`, job.Args.ID)
	return err
}
