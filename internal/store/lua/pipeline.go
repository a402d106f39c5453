package lua

import (
	"reflect"

	"github.com/dueq-go/dueq/internal/conn"
)

// RunEach runs the script for each key, in one round trip. A reply is nil where
// the server refused, as it does throughout until [Script.Run] has loaded the script.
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
