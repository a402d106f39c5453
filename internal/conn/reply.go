package conn

import (
	"fmt"
	"strconv"

	"github.com/gomodule/redigo/redis"
)

// A Reply reads an array reply from front to back. After a failure every read
// returns a zero value, so callers check Err once, at the end.
type Reply struct {
	items []any
	err   *error // shared with nested arrays
}

// Read wraps what Do or Eval returned.
func Read(reply any, err error) *Reply {
	items, err := redis.Values(reply, err)
	return &Reply{items: items, err: &err}
}

// Err returns the call's error, or the first mismatch between a read and its item.
func (r *Reply) Err() error { return *r.err }

// More reports whether there is an item left to read.
func (r *Reply) More() bool { return len(r.items) > 0 && *r.err == nil }

// Len returns the number of items left.
func (r *Reply) Len() int { return len(r.items) }

// Refused reports whether the next item is the server's refusal of a command, and if so skips it.
func (r *Reply) Refused() bool {
	if !r.More() {
		return false
	}
	_, refused := r.items[0].(redis.Error)
	if refused {
		r.next()
	}
	return refused
}

// Refusal returns the call's error, or the first refusal among the items that are left.
func (r *Reply) Refusal() error {
	for _, item := range r.items {
		if refusal, ok := item.(redis.Error); ok {
			return refusal
		}
	}
	return r.Err()
}

// Bytes reads a string. Nil reads as nil.
func (r *Reply) Bytes() []byte {
	switch item := r.next().(type) {
	case nil:
	case []byte:
		return item
	case string:
		return []byte(item)
	default:
		r.mismatch(fmt.Sprintf("%T for a string", item))
	}
	return nil
}

// Text reads a string. Nil reads as "".
func (r *Reply) Text() string { return string(r.Bytes()) }

// Int reads a number, also one sent as a string, as scores are. Nil reads as 0.
func (r *Reply) Int() int64 {
	switch item := r.next().(type) {
	case nil:
	case int64:
		return item
	case []byte:
		f, err := strconv.ParseFloat(string(item), 64)
		if err != nil {
			r.mismatch("text for a number")
		}
		return int64(f)
	default:
		r.mismatch(fmt.Sprintf("%T for a number", item))
	}
	return 0
}

// Array reads a nested array.
func (r *Reply) Array() *Reply {
	item := r.next()
	items, ok := item.([]any)
	if !ok && item != nil {
		r.mismatch(fmt.Sprintf("%T for an array", item))
	}
	return &Reply{items: items, err: r.err}
}

// Texts reads all remaining items as strings.
func (r *Reply) Texts() []string {
	texts := make([]string, 0, r.Len())
	for r.More() {
		texts = append(texts, r.Text())
	}
	return texts
}

func (r *Reply) next() any {
	if !r.More() {
		r.mismatch("too few items")
		return nil
	}
	item := r.items[0]
	r.items = r.items[1:]
	return item
}

func (r *Reply) mismatch(what string) {
	if *r.err == nil {
		*r.err = fmt.Errorf("unexpected reply from Redis: %s", what)
	}
}
