package record

import "slices"

// SplitPayload decides where a new payload is stored, and returns the bytes to store externally, or
// nil.
func (r *Record) SplitPayload() (external []byte) {
	r.ExternalOriginalSize = 0
	switch {
	case len(r.Original) > maxInlineOriginal:
		external, r.ExternalOriginalSize = slices.Concat(r.Payload, r.Original), len(r.Original)
	case len(r.Payload) > MaxInlinePayload:
		external = r.Payload
	}
	r.ExternalPayloadSize = len(external)
	return external
}

// SetExternalPayload sets the payload, and any original, from the bytes that were stored
// externally. It reports whether those bytes have the expected size.
func (r *Record) SetExternalPayload(external []byte) bool {
	r.Payload = external
	if len(external) != r.ExternalPayloadSize || r.ExternalOriginalSize > r.ExternalPayloadSize {
		return false
	}
	if size := r.ExternalPayloadSize - r.ExternalOriginalSize; r.ExternalOriginalSize > 0 {
		r.Payload, r.Original = external[:size:size], external[size:]
	}
	return true
}
