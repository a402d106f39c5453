package record

import (
	"fmt"
	"slices"
)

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

// A Codec turns a user's bytes into the bytes that are stored, and back. The zero Codec leaves them
// as they are.
type Codec struct {
	Encoder, Decoder func([]byte) ([]byte, error)
}

// Encode returns what to store for plain.
func (c Codec) Encode(plain []byte) ([]byte, error) { return applyCodec("encode", c.Encoder, plain) }

// Decode undoes Encode.
func (c Codec) Decode(stored []byte) ([]byte, error) { return applyCodec("decode", c.Decoder, stored) }

func applyCodec(verb string, code func([]byte) ([]byte, error), b []byte) ([]byte, error) {
	if code == nil {
		return b, nil
	}
	b, err := code(b)
	if err != nil {
		return nil, fmt.Errorf("the codec cannot %s the payload: %w", verb, err)
	}
	return b, nil
}

// Recode passes bytes through a codec's method, unless they are nil.
func Recode(optional []byte, code func([]byte) ([]byte, error)) ([]byte, error) {
	if optional == nil {
		return nil, nil
	}
	return code(optional)
}
