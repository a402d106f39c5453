package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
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
	"or user:password@tcp(host:3306)/database or host=… dbname=…, with options that the driver knows; in a URL, percent-encode the password")

var dsnScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]*)://`)

// The flag parser's errors quote arguments, and a DSN need not be a URL.
var dsnUserinfo = regexp.MustCompile(`[^\s"=]*:.*@`)

// dsnKeywords is how PostgreSQL's own form begins.
var dsnKeywords = regexp.MustCompile(`^\s*(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=`)

func dsnVar(cmd *cobra.Command, p *string) {
	cmd.Flags().StringVar(p, "dsn", "", "the database: a mysql:// or postgres:// `URL`, or user:password@tcp(host:port)/database")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return errors.New(withoutPassword(dsnUserinfo.ReplaceAllString(err.Error(), "...@")))
	})
}

// openDatabase opens a DSN, and does not connect.
func openDatabase(dsn string) (*sql.DB, error) {
	if dsn == "" {
		return nil, usagef("missing --dsn: give the database, such as mysql://user:password@host/database")
	}
	if dsnKeywords.MatchString(dsn) {
		return openPostgres(dsn)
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
		return openPostgres(u.String())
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
	delete(cfg.Params, "serverVersion") // Doctrine's own
	if err := setMySQLTLS(cfg); err != nil {
		return nil, err
	}
	cfg.Logger = &mysql.NopLogger{} // it would write past the log's format; failures come back as errors
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, errBadDSN
	}
	return sql.OpenDB(connector), nil
}

// tlsOfMode maps the ssl-mode values of MySQL's own clients to the driver's tls values. Unlike in
// those clients, VERIFY_CA checks the host's name too.
var tlsOfMode = map[string]string{"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "VERIFY_CA": "true", "VERIFY_IDENTITY": "true"}

// setMySQLTLS reads ssl-mode and ssl-ca. By default it uses TLS where the server offers it, as
// MySQL's own clients do.
func setMySQLTLS(cfg *mysql.Config) error {
	var mode, caFile string
	for name, value := range cfg.Params {
		switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)) {
		case "sslmode":
			mode = strings.ToUpper(value)
		case "sslca":
			caFile = value
		default:
			continue
		}
		delete(cfg.Params, name)
	}
	switch {
	case mode != "" && tlsOfMode[mode] == "":
		return usagef("bad --dsn: ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	case cfg.TLSConfig != "" && mode+caFile != "":
		return usagef("bad --dsn: give tls, or ssl-mode and ssl-ca, not both")
	case cfg.TLSConfig != "", cfg.Net == "unix" && mode == "":
	case caFile != "" && cmp.Or(tlsOfMode[mode], "true") == "true":
		pem, err := os.ReadFile(caFile)
		cfg.TLS = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !cfg.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return usagef("bad --dsn: ssl-ca: %v", cmp.Or(err, errors.New("the file has no certificate in PEM")))
		}
	default:
		cfg.TLSConfig = tlsOfMode[cmp.Or(mode, "PREFERRED")]
	}
	return nil
}

func openPostgres(dsn string) (*sql.DB, error) {
	cfg, err := pgx.ParseConfig(dsn)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, usagef("bad --dsn: %v", unread)
	} else if err != nil {
		return nil, errBadDSN
	}
	// Behind a pooler such as PgBouncer, a named statement may be on another connection than its use.
	if !strings.Contains(dsn, "default_query_exec_mode") {
		cfg.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	delete(cfg.RuntimeParams, "serverVersion") // these two are Doctrine's own
	delete(cfg.RuntimeParams, "charset")
	return stdlib.OpenDB(*cfg), nil
}
