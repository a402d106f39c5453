package store

import (
	"context"
	"embed"
	"regexp"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
)

//go:embed *.lua shared/*.lua
var sources embed.FS

var includeLine = regexp.MustCompile(`(?m)^--include (.*)$`)

// load returns the script in name.lua. A line "--include a b" in it stands for
// shared/a.lua and shared/b.lua.
func load(name string) *conn.Script {
	return conn.NewScript(includeLine.ReplaceAllStringFunc(source(name), func(line string) string {
		var text strings.Builder
		for _, shared := range strings.Fields(line)[1:] {
			text.WriteString(source("shared/" + shared))
		}
		return text.String()
	}))
}

func source(name string) string {
	text, err := sources.ReadFile(name + ".lua")
	if err != nil {
		panic(err) // the files are embedded, so any test finds a wrong name
	}
	return string(text)
}

// A request is one run of a script, and what to do with its reply.
type request struct {
	script *conn.Script
	args   []any
	bytes  int // of payloads sent
	read   func(*conn.Reply)
	// repeat, if set, changes args for another try after one that may have taken effect.
	repeat func()
	// change marks a client's change, which replicas are to confirm.
	change bool
}

func (r *request) run(c *conn.Conn, key string) error {
	c.AllowBytes(r.bytes)
	reply := conn.Read(c.Eval(r.script, key, r.args...))
	if reply.Err() == nil && r.read != nil {
		r.read(reply)
	}
	return reply.Err()
}

// do runs r, and again after passing failures until ctx ends.
func (q *Queue) do(ctx context.Context, r request) error {
	inDoubt := false
	return q.nameWrongKey(ctx, q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		if inDoubt && r.repeat != nil {
			r.repeat()
		}
		err := r.run(c, q.void)
		if err == nil && r.change {
			err = q.store.awaitReplicas(c)
		}
		inDoubt = c.Sent()
		return err
	}))
}

// try runs r once.
func (q *Queue) try(ctx context.Context, r request) error {
	return q.nameWrongKey(ctx, q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error { return r.run(c, q.void) }))
}

var (
	checkScript = load("check")
	wrongKey    = regexp.MustCompile(`WRONGTYPE .* rename or delete that key`)
)

// nameWrongKey replaces Redis's WRONGTYPE error, which names no key, by one that does.
func (q *Queue) nameWrongKey(ctx context.Context, err error) error {
	if err == nil || !conn.Says(err, "WRONGTYPE") {
		return err
	}
	found := wrongKey.FindString(err.Error())
	if found == "" {
		check := request{script: checkScript}
		if err := q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error { return check.run(c, q.void) }); err != nil {
			found = wrongKey.FindString(err.Error())
		}
	}
	if found == "" {
		return err
	}
	return rewordedError{found, err}
}

type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }

func flag(b bool) string {
	if b {
		return "1"
	}
	return "0"
}
