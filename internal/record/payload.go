package record

import "slices"

// PlacePayload decides where a new payload is stored, and returns the bytes to store externally, or
// nil.
func (r *Record) PlacePayload() (apart []byte) {
	r.ExternalOriginalSize = 0
	switch {
	case len(r.Original) > maxInlineOriginal:
		apart, r.ExternalOriginalSize = slices.Concat(r.Payload, r.Original), len(r.Original)
	case len(r.Payload) > MaxInlinePayload:
		apart = r.Payload
	}
	r.ExternalPayloadSize = len(apart)
	return apart
}

// SetExternalPayload sets the payload, and any original, from the bytes that were stored
// externally. It reports whether those bytes have the expected size.
func (r *Record) SetExternalPayload(apart []byte) bool {
	r.Payload = apart
	if len(apart) != r.ExternalPayloadSize || r.ExternalOriginalSize > r.ExternalPayloadSize {
		return false
	}
	if size := r.ExternalPayloadSize - r.ExternalOriginalSize; r.ExternalOriginalSize > 0 {
		r.Payload, r.Original = apart[:size:size], apart[size:]
	}
	return true
}
