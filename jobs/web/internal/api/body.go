package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/dueq-go/dueq/internal/view/input"
)

const (
	// plainBody limits the size of a body that has no payload.
	plainBody = 64 << 10
	// maxBodiesBytes limits the total size of the larger bodies that are in memory at one time.
	maxBodiesBytes = 32 << 20
	// waitForRoom limits how long a large body waits to fit within maxBodiesBytes.
	waitForRoom = 10 * time.Second
)

// payloadBody returns the size limit of a body that has a payload.
func (c *call) payloadBody() int { return input.MaxBytes(c.maxPayload) }

// read reads the body, a JSON object or nothing, into its fields.
//
// Content-Type is ignored, so that plain `curl -d` works. Insisting on it would
// only keep out other sites' forms, and package web has refused those.
func (c *call) read(limit int, into input.Fields) error {
	tooLong := problemf(tooLarge, "the body is over the limit of %d bytes: send less at a time", limit)
	if c.r.ContentLength > int64(limit) {
		return tooLong
	}
	body, err := c.receive(int64(limit))
	if _, noRoom := errors.AsType[*problemError](err); noRoom {
		return err
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLong
	}
	if err != nil {
		return problemf(invalid, "the body did not arrive whole: %v; send it again", err)
	}
	c.body = body
	object, err := input.Clean(body)
	switch {
	case len(object) == 0:
		return nil
	case err != nil:
		return problemf(invalid, "the body is %v", err)
	}
	err = into.Read(object)
	if _, over := errors.AsType[*input.TooLargeError](err); over {
		return problemf(tooLarge, "%v", err)
	} else if err != nil {
		return problemf(invalid, "%v", err)
	}
	return nil
}

// receive reads the body. A body larger than plainBody first waits until it fits within the limit
// on all large bodies together.
func (c *call) receive(limit int64) ([]byte, error) {
	var body bytes.Buffer
	from := http.MaxBytesReader(c.w, c.r.Body, limit)
	if _, err := body.ReadFrom(io.LimitReader(from, plainBody+1)); err != nil || body.Len() <= plainBody {
		return body.Bytes(), err
	}
	size := limit
	if c.r.ContentLength > 0 {
		size = c.r.ContentLength
	}
	ctx, cancel := context.WithTimeout(c.ctx, waitForRoom)
	defer cancel()
	if c.bodies.Acquire(ctx, size) != nil {
		return nil, problemf(notStored, "too many large requests are under way: send it again")
	}
	c.reserved = size
	body.Grow(int(size) - body.Len() + bytes.MinRead)
	_, err := body.ReadFrom(from)
	return body.Bytes(), err
}

// param reads a parameter of the query, if it is given, as the same field of a body would be read.
func (c *call) param(name string, read input.Field) error {
	value, given := c.params[name]
	if !given {
		return nil
	}
	quoted, _ := json.Marshal(value) // a string cannot fail
	if err := read(quoted); err != nil {
		return problemf(invalid, "%s: %v", name, err)
	}
	return nil
}
