package conn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// A Target says where Redis is and how to log in.
type Target struct {
	mode    mode
	network string   // "tcp" or "unix"
	addrs   []string // of the server, the sentinels, or some of the cluster's nodes
	login   login
	tls     *tls.Config
	// credentials, if set, replace the login's user and password at each dial.
	credentials Credentials
	// allowDataLoss lets a server that can lose jobs be given them.
	allowDataLoss bool

	master              string
	sentinelLogin       login
	sentinelCredentials Credentials
}

// A mode is what follows + in a URL's scheme.
type mode string

const (
	sentinelMode mode = "sentinel"
	clusterMode  mode = "cluster"
)

type login struct {
	user, password string
	db             int
}

// String names the target without its credentials.
func (t Target) String() string { return strings.Join(t.addrs, ",") }

// Parse reads a Redis URL. A non-nil base turns TLS on and is the start of its
// configuration. Errors quote no part of the URL, because in a malformed one
// any part may be the password.
func Parse(raw string, base *tls.Config) (Target, error) {
	t, err := parse(strings.TrimSpace(raw), base)
	if err != nil {
		return Target{}, fmt.Errorf("bad Redis URL: %w", err)
	}
	return t, nil
}

func parse(raw string, base *tls.Config) (Target, error) {
	if raw == "" {
		return Target{}, errors.New("it is empty; give one such as redis://127.0.0.1:6379")
	}
	scheme, rest, found := strings.Cut(raw, "://")
	switch {
	case found:
	case strings.HasPrefix(raw, "/"):
		scheme, rest = "unix", raw
	default:
		scheme, rest = "redis", raw
	}
	t := Target{network: "tcp"}
	rest, err := t.login.cutUserinfo(rest)
	if err != nil {
		return t, err
	}
	rest, rawQuery, _ := strings.Cut(rest, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return t, errors.New("the part after ? is malformed; percent-encode its values")
	}

	secure := base != nil
	scheme = strings.ToLower(scheme)
	for _, m := range []mode{sentinelMode, clusterMode} {
		if plain, ok := strings.CutSuffix(scheme, "+"+string(m)); ok && plain != "unix" && t.mode == "" {
			scheme, t.mode = plain, m
		}
	}
	switch scheme {
	case "unix":
		t.network, t.addrs = "unix", []string{rest}
		// Errors quote the socket's path, so a login that lacks its @ must not be taken for a path.
		if !strings.HasPrefix(rest, "/") && !strings.HasPrefix(rest, "./") && !strings.HasPrefix(rest, "../") {
			err = errors.New("the socket's path must start with / or ./, as in unix:///run/redis.sock")
		}
	case "rediss", "valkeys":
		secure = true
		fallthrough
	case "redis", "valkey":
		err = t.setLocation(rest)
	default:
		err = errors.New("the scheme must be redis, rediss or unix; the first two may add +sentinel or +cluster")
	}
	if err != nil {
		return t, err
	}
	if query.Has("db") {
		if err := t.login.setDB(take(query, "db")); err != nil {
			return t, err
		}
	}
	if query.Has("allow_data_loss") {
		if t.allowDataLoss, err = strconv.ParseBool(take(query, "allow_data_loss")); err != nil {
			return t, errors.New("allow_data_loss must be true or false")
		}
	}
	if t.mode == clusterMode && t.login.db != 0 {
		return t, errors.New("a cluster has only database 0; use a namespace to keep applications apart")
	}
	if t.mode == sentinelMode {
		t.sentinelLogin = login{user: take(query, "sentinel_user"), password: take(query, "sentinel_password")}
		if t.sentinelCredentials, err = passwordFile(take(query, "sentinel_password_file"), t.sentinelLogin); err != nil {
			return t, fmt.Errorf("for the sentinels: %w", err)
		}
	}
	if t.credentials, err = passwordFile(take(query, "password_file"), t.login); err != nil {
		return t, err
	}
	if secure {
		if t.tls, err = loadTLS(base, query); err != nil {
			return t, err
		}
	}
	if len(query) > 0 {
		return t, errors.New("unknown parameter; there are db, password_file and allow_data_loss, with rediss:// also ca, pin, insecure_skip_verify, cert, key and server_name, " +
			"and with +sentinel also sentinel_user, sentinel_password and sentinel_password_file")
	}
	return t, nil
}

// cutUserinfo reads "user:password@" or "password@" and returns what follows.
func (l *login) cutUserinfo(s string) (string, error) {
	at := strings.LastIndex(s, "@")
	if at < 0 || s[0] == '/' {
		return s, nil
	}
	user, password, found := strings.Cut(s[:at], ":")
	if !found {
		user, password = "", user
	}
	var userErr, passwordErr error
	l.user, userErr = url.PathUnescape(user)
	l.password, passwordErr = url.PathUnescape(password)
	if userErr != nil || passwordErr != nil || strings.ContainsAny(s[:at], "/?") {
		return "", errors.New("percent-encode the characters % / ? @ in user names and passwords (%25 %2F %3F %40)")
	}
	return s[at+1:], nil
}

func (l *login) setDB(s string) error {
	db, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return errors.New("the database must be a number, as in redis://host:6379/2")
	}
	l.db = int(db)
	return nil
}

// setLocation reads "host:port/db". Sentinel and Cluster take several hosts, and
// Sentinel the primary's name before the db.
func (t *Target) setLocation(s string) error {
	list, path, _ := strings.Cut(s, "/")
	hosts, port := []string{list}, "6379"
	if t.mode != "" {
		hosts = strings.Split(list, ",")
	}
	if t.mode == sentinelMode {
		port = "26379"
		t.master, path, _ = strings.Cut(path, "/")
		if t.master == "" {
			return errors.New("the primary's name is missing, as in redis+sentinel://host1,host2/mymaster")
		}
	}
	for _, host := range hosts {
		addr, err := withPort(host, port)
		if err != nil {
			return err
		}
		t.addrs = append(t.addrs, addr)
	}
	if path == "" {
		return nil
	}
	return t.login.setDB(path)
}

func withPort(addr, fallback string) (string, error) {
	if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
		addr += ":" + fallback
	}
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || host == "" || strings.ContainsAny(host, " #,") {
		return "", errors.New("the address must be host or host:port")
	}
	return addr, nil
}

// take removes a parameter from query and returns its value, so that the parameters left over can
// be refused as unknown.
func take(query url.Values, name string) string {
	defer query.Del(name)
	return query.Get(name)
}
