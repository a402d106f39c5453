package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// An Order is the payload: exactly 100 bytes of JSON, unless the task says otherwise.
type Order struct {
	ID   string `json:"id"`
	Due  int64  `json:"due"` // Unix ms
	Note string `json:"note"`
}

const (
	kindName   = "order.close"
	orderFrame = len(`{"id":"SN00000000000000000","due":1767225600000,"note":""}`)
)

// key returns the task's ith key, of 19 bytes.
func (t *Task) key(i int) string { return fmt.Sprintf("SN%017d", t.FirstKey+i) }

// Orders returns a function that makes the task's ith order.
func (t *Task) Orders() func(i int) Order {
	note := strings.Repeat("x", max(t.Bytes, 100)-orderFrame)
	return func(i int) Order {
		due := t.DueAt
		if due == 0 {
			due = time.Now().UnixMilli() + t.Delay + rand.Int64N(t.Spread+1)
		}
		return Order{ID: t.key(i), Due: due, Note: note}
	}
}
