package record

import (
	"bytes"
	"slices"
)

// firstProgressTag divides the tags of later releases, so that a build can pass on fields that it does not know.
//
// A field with a lower tag is a setting, which says how the job is to be run. One
// with this tag or a higher is progress, which says what has happened to the job so
// far. A retry and a restore keep both. A successor is a new job, and inherits only settings.
const firstProgressTag = 0x80

// maxUnknownBytes bounds the unknown fields that a caller can restore.
const maxUnknownBytes = 1 << 20

// Successor returns the record of the job that follows r under its key. It has
// r's lane, group, order, UniqueFor, tags, limit of attempts, headers and unknown settings, and nothing else of r's.
func (r *Record) Successor(payload []byte) Record {
	next := Record{Urgent: r.Urgent, MaxAttempts: r.MaxAttempts, Headers: r.Headers, Payload: payload}
	next.Group, next.Ordered, next.UniqueFor, next.Tags = r.Group, r.Ordered, r.UniqueFor, r.Tags
	for b := r.unknown; len(b) > 0; {
		value, rest, _ := cutText(b[1:])
		if b[0] < firstProgressTag {
			next.unknown = appendField(next.unknown, b[0], value)
		}
		b = rest
	}
	return next
}

// Unknown returns the fields of a later release, as they are stored.
func (r *Record) Unknown() []byte { return r.unknown }

// SetUnknown undoes Unknown. It refuses damaged fields, and those that this build knows.
func (r *Record) SetUnknown(fields []byte) error {
	if len(fields) == 0 {
		r.unknown = nil
		return nil
	}
	var read Record
	if len(fields) > maxUnknownBytes || !read.decodeFields(slices.Concat(fields, []byte{0})) || !bytes.Equal(read.unknown, fields) {
		return Invalid("the unknown fields are not as dueq wrote them: take them from an export, or leave them out")
	}
	r.unknown = read.unknown
	return nil
}
