package api

import (
	"crypto/sha256"
	"fmt"

	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// locate finds the queue of a call that is about one job and names none.
func (c *call) locate() (err error) {
	if c.anyQueue && c.params["key"] != "" {
		c.params["queue"], err = c.admin.QueueOf(c.ctx, c.params["kind"], c.params["key"])
	}
	return err
}

// beginChange is for a change to a job, once its body has been read. It locates the job, and honours
// an Idempotency-Key.
func (c *call) beginChange() (err error) {
	asked, key := c.params["queue"], c.r.Header.Get("Idempotency-Key")
	if err := c.locate(); err != nil || key == "" {
		return err
	}
	request := sha256.New()
	fmt.Fprintln(request, c.r.Method, c.r.URL.RequestURI())
	request.Write(c.body)
	// The caller's name keeps one token's keys apart from another's.
	name := access.From(c.ctx).Name + "\n" + key
	c.ctx, c.params["queue"], err = c.admin.NameCall(c.ctx, asked, name, fmt.Sprintf("%.8x", request.Sum(nil)), c.params["queue"])
	return err
}
