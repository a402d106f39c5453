package record

// Successor returns the record of the job that follows r under its key. It has
// r's lane, group, order, UniqueFor, tags, limit of attempts and headers, and nothing else of r's.
func (r *Record) Successor(payload []byte) Record {
	next := Record{Urgent: r.Urgent, MaxAttempts: r.MaxAttempts, Headers: r.Headers, Payload: payload}
	next.Group, next.Ordered, next.UniqueFor, next.Tags = r.Group, r.Ordered, r.UniqueFor, r.Tags
	return next
}
