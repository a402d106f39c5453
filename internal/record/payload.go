package record

import "slices"

// PlacePayload decides where a new payload is stored, and returns the bytes to store apart, or nil.
func (r *Record) PlacePayload() (apart []byte) {
	r.OriginalApart = 0
	switch {
	case len(r.Original) > maxInlineOriginal:
		apart, r.OriginalApart = slices.Concat(r.Payload, r.Original), len(r.Original)
	case len(r.Payload) > MaxInlinePayload:
		apart = r.Payload
	}
	r.Apart = len(apart)
	return apart
}

// SetApart takes the bytes that were stored apart, and reports whether they are whole.
func (r *Record) SetApart(apart []byte) bool {
	r.Payload = apart
	if len(apart) != r.Apart || r.OriginalApart > r.Apart {
		return false
	}
	if size := r.Apart - r.OriginalApart; r.OriginalApart > 0 {
		r.Payload, r.Original = apart[:size:size], apart[size:]
	}
	return true
}
