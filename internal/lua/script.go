// Package lua is the loader that joins a Redis script with its library.
//
// A script's arguments and its reply are each declared once, as a Go struct. The
// loader fills in what the Lua files only name:
//
//	require('name')     the value that lib/name.lua returns; each file is included once
//	ARG.first_tick      the field FirstTick of the arguments: a string, number or boolean,
//	                    or a list of strings or of tables with a struct's fields
//	ONLY.tickets        a list's only item; that list and each list before it must have exactly one
//	REPLY{a = 1, b = 2} the reply, with all its fields in their order
//	ROW.job{…}          the same for the struct jobRow, somewhere inside the reply
//	KEY.jobs, and so on whatever [Source.Names] has
//
// All this is replaced in the text, so it costs Redis nothing. A name that is not
// declared stops the script from loading.
//
// Redis runs a script from its first line at every call, and so defines each of its functions anew.
// A script that is called for every job therefore has a fast path, in fast/. The fast path comes
// before the script and its library. It either handles the usual case and returns, or changes
// nothing and falls through to the script.
package lua

import (
	"errors"
	"io/fs"
	"reflect"
	"sync"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// A Source is where scripts come from.
type Source struct {
	Files fs.FS
	// Names returns the Lua that stands for each name, such as "KEY.jobs".
	Names func() map[string]string
	// Preamble is one line that comes before every script.
	Preamble string
}

// None is the arguments or the reply of a script that has none.
type None struct{}

// A Script takes one key and Args, and answers with a Reply.
type Script[Args, Reply any] struct {
	program func() *program
}

// Load returns the script that the named files make up, one after the other.
// They are read at its first run, which panics if they do not fit Args and Reply.
func Load[Args, Reply any](from *Source, files ...string) *Script[Args, Reply] {
	return &Script[Args, Reply]{sync.OnceValue(func() *program {
		p, err := link(*from, files, reflect.TypeFor[Args](), reflect.TypeFor[Reply]())
		if err != nil {
			panic(err) // the files are embedded, so any test that runs the script finds this
		}
		return p
	})}
}

// A ScriptError is an error that a script raised while it ran. Redis does not undo what the script
// wrote before.
type ScriptError struct{ error }

func (f ScriptError) Unwrap() error { return f.error }

// Run runs the script once. An error that it raises names the file and line. The error is a
// [ScriptError], unless it is of a kind that is raised no later than the script's first write.
func (s *Script[Args, Reply]) Run(c *conn.Conn, key string, args *Args) (reply Reply, err error) {
	p := s.program()
	encoded, size := encode(reflect.ValueOf(args).Elem())
	c.AllowBytes(size)
	raw, err := c.Eval(p.script, key, encoded...)
	if err != nil {
		if refusal, ok := errors.AsType[redis.Error](err); ok {
			err = redis.Error(p.nameLines(string(refusal)))
			if lineNumber.MatchString(string(refusal)) && !conn.RefusesAllWrites(err) && !conn.Says(err, "WRONGTYPE") {
				err = ScriptError{err}
			}
		}
		return reply, err
	}
	r := conn.Read(raw, nil)
	decodeFields(r, reflect.ValueOf(&reply).Elem())
	return reply, r.Err()
}

// RunEach runs the script for each key, in one round trip. A reply is nil where the server refused
// the call. The server refuses every call until [Script.Run] has loaded the script.
func (s *Script[Args, Reply]) RunEach(c *conn.Conn, keys []string, args *Args) ([]*Reply, error) {
	encoded, _ := encode(reflect.ValueOf(args).Elem())
	for _, key := range keys {
		c.SendScript(s.program().script, key, encoded...)
	}
	r, replies := c.Flush(), make([]*Reply, len(keys))
	for i := range replies {
		if !r.Refused() {
			replies[i] = new(Reply)
			decodeFields(r.Array(), reflect.ValueOf(replies[i]).Elem())
		}
	}
	return replies, r.Err()
}
