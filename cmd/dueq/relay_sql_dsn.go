package main

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/spf13/cobra"
)

// errBadDSN stands in for the parsers' errors, which may quote the password.
var errBadDSN = usagef("bad --dsn: write mysql://user:password@host:3306/database, postgres://user:password@host:5432/database " +
	"or user:password@tcp(host:3306)/database, with options that the driver knows; in a URL, percent-encode the password")

var dsnScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]*)://`)

// The flag parser's errors quote arguments, and a DSN need not be a URL.
var dsnUserinfo = regexp.MustCompile(`[^\s"=]*:.*@`)

func dsnVar(cmd *cobra.Command, p *string) {
	cmd.Flags().StringVar(p, "dsn", "", "the database: a mysql:// or postgres:// `URL`, or user:password@tcp(host:port)/database")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return errors.New(dsnUserinfo.ReplaceAllString(err.Error(), "...@"))
	})
}

// openDatabase opens a DSN, and does not connect.
func openDatabase(dsn string) (*sql.DB, error) {
	if dsn == "" {
		return nil, usagef("missing --dsn: give the database, such as mysql://user:password@host/database")
	}
	if !dsnScheme.MatchString(dsn) {
		cfg, err := mysql.ParseDSN(dsn)
		if err != nil {
			return nil, errBadDSN
		}
		return openMySQL(cfg)
	}
	u, err := url.Parse(dsn)
	// An @ after the host is the end of a password that holds a /, ? or #. Its
	// parts would show up in errors as the port and the database.
	if err != nil || strings.Contains(dsn, "#") || strings.Contains(u.RawQuery, "@") || strings.Contains(u.EscapedPath(), "@") {
		return nil, errBadDSN
	}
	switch u.Scheme {
	case "postgres", "postgresql":
		return openPostgres(u)
	case "mysql", "mariadb":
		cfg, err := mysql.ParseDSN("tcp(" + u.Host + ")/" + strings.TrimPrefix(u.EscapedPath(), "/") + "?" + u.Query().Encode())
		if err != nil {
			return nil, errBadDSN
		}
		cfg.User = u.User.Username()
		cfg.Passwd, _ = u.User.Password()
		return openMySQL(cfg)
	}
	return nil, errBadDSN
}

func openMySQL(cfg *mysql.Config) (*sql.DB, error) {
	// The driver sends an option that it does not know to the server, whose error quotes it.
	if _, misplaced := cfg.Params["password"]; misplaced || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, cfg.Net) {
		return nil, errBadDSN
	}
	cfg.Logger = &mysql.NopLogger{} // it would write past the log's format; failures come back as errors
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, errBadDSN
	}
	return sql.OpenDB(connector), nil
}

func openPostgres(u *url.URL) (*sql.DB, error) {
	cfg, err := pgx.ParseConfig(u.String())
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, usagef("bad --dsn: %v", unread)
	} else if err != nil {
		return nil, errBadDSN
	}
	// Behind a pooler such as PgBouncer, a named statement may be on another connection than its use.
	if !u.Query().Has("default_query_exec_mode") {
		cfg.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	return stdlib.OpenDB(*cfg), nil
}
