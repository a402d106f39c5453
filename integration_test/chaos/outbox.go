package main

import (
	"log"
	"strconv"

	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs/outbox"
)

// An outboxDatabase is a PostgreSQL server with an outbox. Its methods accept nil, for a run that has none.
type outboxDatabase struct {
	*testsql.Database
	owner *testsql.Owner
}

// startOutbox ends the program if it fails, or if the server does later.
func startOutbox() *outboxDatabase {
	owner := &testsql.Owner{}
	owner.OnFailure = func(err error) {
		owner.End()
		log.Fatal("the outbox's database: ", err)
	}
	ddl, err := outbox.Config{Dialect: outbox.Postgres}.DDL()
	if err != nil {
		owner.OnFailure(err)
	}
	db := testsql.Start(owner, true).NewDatabase(owner)
	db.Exec(ddl)
	return &outboxDatabase{db, owner}
}

// flag tells a node where the database is.
func (d *outboxDatabase) flag() string {
	if d == nil {
		return "-dsn="
	}
	return "-dsn=" + d.URL
}

// rows returns how many have yet to be forwarded.
func (d *outboxDatabase) rows() int {
	if d == nil {
		return 0
	}
	n, _ := strconv.Atoi(d.Text("SELECT count(*) FROM dueq_outbox"))
	return n
}
