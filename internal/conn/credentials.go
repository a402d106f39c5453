package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// Credentials returns a login that may change. An empty user stands for the user in the URL.
type Credentials = func(ctx context.Context) (user, password string, err error)

// rereadEvery is how often a login that may change is read again, so that open connections can
// switch to the new login. Issuers replace a token some minutes before it expires.
const rereadEvery = time.Minute

// WithCredentials returns t with its login taken from read, which may be nil.
func (t Target) WithCredentials(read Credentials) (Target, error) {
	if read == nil {
		return t, nil
	}
	if t.login.password != "" || t.credentials != nil {
		return t, errors.New("both Credentials and the URL give a password: take it out of the URL, and write a user there as user:@host")
	}
	t.credentials = read
	return t, nil
}

// passwordFile returns the credentials that are in a file, or nil if none is named.
func passwordFile(path string, fixed login) (Credentials, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // no file is no failure
	}
	if fixed.password != "" {
		return nil, errors.New("it has both a password and a password file: give one, and write a user as user:@host")
	}
	read := func(context.Context) (string, string, error) {
		content, err := os.ReadFile(path)
		if failure, ok := errors.AsType[*os.PathError](err); ok {
			// Leave the path out of the error: someone may have put the password itself there.
			return "", "", fmt.Errorf("read the password file: %w", failure.Err)
		}
		password := strings.TrimRight(string(content), "\r\n")
		if password == "" {
			return "", "", errors.New("the password file is empty")
		}
		return "", password, nil
	}
	_, _, err := read(context.Background())
	return read, err
}

// A datedLogin is a login, and when it was read.
type datedLogin struct {
	login
	readAt time.Time
}

// readLogin returns the login as it is now.
func (c *Client) readLogin(ctx context.Context) (datedLogin, error) {
	l := datedLogin{login: c.target.login, readAt: time.Now()}
	if c.target.credentials == nil {
		return l, nil
	}
	c.startRereader.Do(func() { c.spawn(c.rereadLogin) })
	user, password, err := c.target.credentials(ctx)
	if err != nil {
		cause := withRemedy(fmt.Errorf("cannot get the login for Redis: %w", err), "check the password file, or what Credentials asks")
		return l, &Error{cause: cause, transient: true, serverHealthy: true}
	}
	l.user, l.password = cmp.Or(user, l.user), password
	return l, nil
}

// rereadLogin keeps latestLogin fresh. It runs on a goroutine of its own, so that a slow or failing
// issuer delays no call that already has a connection.
func (c *Client) rereadLogin(ctx context.Context) {
	for wait.Sleep(ctx, c.rereadEvery, nil) {
		bounded, cancel := context.WithTimeout(ctx, rereadEvery)
		l, err := c.readLogin(bounded)
		cancel()
		if err == nil {
			c.latestLogin.Store(&l)
		} else if ctx.Err() == nil {
			c.Warn(fmt.Sprintf("open connections keep their old login: %v", err))
		}
	}
}

// newerLogin returns the login that has replaced used, or nil.
func (c *Client) newerLogin(used datedLogin) *datedLogin {
	if l := c.latestLogin.Load(); l != nil && l.readAt.After(used.readAt) && l.login != used.login {
		return l
	}
	return nil
}

// passwordToSend returns the password for AUTH, which is never empty for a named user. With an
// empty password redigo would not log in, and the connection would run as the default user. A user
// that has no password accepts any password.
func (l login) passwordToSend() string {
	if l.user != "" && l.password == "" {
		return "none"
	}
	return l.password
}
