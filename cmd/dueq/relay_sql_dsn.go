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
)

// errBadDSN stands in for the parsers' errors, which may quote the password.
var errBadDSN = usagef("bad --dsn: write mysql://user:password@host:3306/database, postgres://user:password@host:5432/database " +
	"or user:password@tcp(host:3306)/database, with options that the driver knows; in a URL, percent-encode the password")

var dsnScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]*)://`)

// openDatabase opens a DSN, and does not connect.
func openDatabase(dsn string) (*sql.DB, error) {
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
	return stdlib.OpenDB(*cfg), nil
}
