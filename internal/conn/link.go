package conn

import (
	"errors"
	"net"
	"time"

	"github.com/gomodule/redigo/redis"
)

// checkAfterIdle is how long a connection may be idle before prepare checks whether the server has
// closed it. It is less than the shortest idle timeout that Redis can be given, which is a second.
const checkAfterIdle = 500 * time.Millisecond

var errClosedWhileIdle = errors.New("the server closed the idle connection")

// A link is one open connection, pooled or dedicated.
type link struct {
	redis.Conn
	client *Client
	socket net.Conn // beneath TLS
	login  datedLogin
}

func (l *link) DoWithTimeout(timeout time.Duration, command string, args ...any) (any, error) {
	reply, err := redis.DoWithTimeout(l.Conn, timeout, command, args...)
	if refused(err) && Says(err, tooManyClients) {
		_ = l.Close() // the server has hung up, so this must not go back to the pool
	}
	return reply, err
}

func (l *link) ReceiveWithTimeout(timeout time.Duration) (any, error) {
	return redis.ReceiveWithTimeout(l.Conn, timeout)
}

// prepare makes l fit for another call, or returns why it is to be replaced.
// No reply may be outstanding.
func (l *link) prepare(idleSince, deadline time.Time) error {
	if time.Since(idleSince) > checkAfterIdle && closedByPeer(l.socket) {
		l.client.failures.Add(1) // closed by the server's idle timeout, or by a restart
		return errClosedWhileIdle
	}
	newer := l.client.newerLogin(l.login)
	if newer == nil {
		return nil
	}
	args := []any{newer.passwordToSend()}
	if newer.user != "" {
		args = []any{newer.user, newer.passwordToSend()}
	}
	cn := Conn{raw: l, deadline: deadline}
	_, err := cn.Do("AUTH", args...)
	switch {
	case err == nil:
		l.login = *newer
	case refused(err):
		// The old login stays in force. The server may not know the new login yet, so AUTH is tried
		// again after the login is next read.
		l.login.readAt = newer.readAt
	default:
		return err
	}
	return nil
}
