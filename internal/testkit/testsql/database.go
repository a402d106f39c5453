package testsql

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver named pgx
)

// The table and its index, as docs/migrating.md shows them.
var (
	//go:embed mysql.sql
	MySQLSchema string
	//go:embed postgres.sql
	PostgresSchema string
)

// A Database is one test's own, and has the table scheduled_tasks. A method
// that cannot do its work fails that test.
type Database struct {
	*Server
	DB *sql.DB
	// URL is for --dsn.
	Name, URL string

	t testing.TB
}

// NewDatabase makes a database on the server.
func (s *Server) NewDatabase(t testing.TB) *Database {
	t.Helper()
	return s.NewDatabaseAs(t, "shop_"+strings.ToLower(rand.Text()), "")
}

// NewDatabaseAs makes a database with a name, and the given options of CREATE DATABASE.
func (s *Server) NewDatabaseAs(t testing.TB, name, options string) *Database {
	t.Helper()
	d := &Database{Server: s, Name: name, t: t}
	admin := s.open("")
	defer admin.Close()
	if _, err := admin.Exec("CREATE DATABASE " + d.Name + " " + options); err != nil {
		t.Fatal(err)
	}
	d.DB, d.URL = s.open(d.Name), s.url(d.Name)
	t.Cleanup(func() { d.DB.Close() })
	for statement := range strings.SplitSeq(strings.TrimSuffix(s.Pick(MySQLSchema, PostgresSchema), ";\n"), ";") {
		d.Exec(statement)
	}
	return d
}

// Addr returns host:port.
func (s *Server) Addr() string { return fmt.Sprint("127.0.0.1:", s.port) }

func (s *Server) url(database string) string {
	u := url.URL{Scheme: s.Pick("mysql", "postgres"), User: url.UserPassword("dueq", Password), Host: s.Addr(), Path: database}
	return u.String()
}

func (s *Server) open(database string) *sql.DB {
	if s.Postgres {
		db, err := sql.Open("pgx", s.url(cmp.Or(database, "postgres"))+"?sslmode=disable&timezone=Asia/Tokyo")
		s.must(err)
		return db
	}
	cfg := mysql.NewConfig()
	cfg.User, cfg.Passwd, cfg.Net, cfg.Addr, cfg.DBName = "dueq", Password, "tcp", s.Addr(), database
	cfg.Params, cfg.Logger = map[string]string{"time_zone": "'+09:00'"}, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	s.must(err)
	return sql.OpenDB(connector)
}

// Exec runs statements.
func (d *Database) Exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		if _, err := d.DB.Exec(statement); err != nil {
			d.t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// Begin runs statements in a transaction, and leaves it open.
func (d *Database) Begin(statements ...string) *sql.Tx {
	d.t.Helper()
	tx, err := d.DB.BeginTx(d.t.Context(), nil)
	for i := 0; err == nil && i < len(statements); i++ {
		_, err = tx.Exec(statements[i])
	}
	if err != nil {
		d.t.Fatalf("%q: %v", statements, err)
	}
	return tx
}

// Text returns the one value that a query selects.
func (d *Database) Text(query string) (text string) {
	d.t.Helper()
	if err := d.DB.QueryRow(query).Scan(&text); err != nil {
		d.t.Fatalf("%s: %v", query, err)
	}
	return text
}

// Count returns how many rows of scheduled_tasks meet a condition.
func (d *Database) Count(condition string) int {
	d.t.Helper()
	n, _ := strconv.Atoi(d.Text("SELECT count(*) FROM scheduled_tasks WHERE " + condition))
	return n
}

// Series returns a table, for FROM, whose column seq counts from 1 to n.
func (d *Database) Series(n int) string {
	return fmt.Sprintf(d.Pick("seq_1_to_%d", "generate_series(1, %d) AS seq"), n)
}
