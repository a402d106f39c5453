package record

import "fmt"

// A Codec turns a user's bytes into the bytes that are stored, and back. The zero Codec leaves them
// as they are.
type Codec struct {
	Encoder, Decoder func([]byte) ([]byte, error)
}

// Encode returns what to store for plain.
func (c Codec) Encode(plain []byte) ([]byte, error) {
	if c.Encoder == nil {
		return plain, nil
	}
	stored, err := c.Encoder(plain)
	if err != nil {
		return nil, fmt.Errorf("the codec cannot encode the payload: %w", err)
	}
	return stored, nil
}

// Decode undoes Encode.
func (c Codec) Decode(stored []byte) ([]byte, error) {
	if c.Decoder == nil {
		return stored, nil
	}
	plain, err := c.Decoder(stored)
	if err != nil {
		return nil, fmt.Errorf("the codec cannot decode the payload: %w", err)
	}
	return plain, nil
}

// Recode passes bytes through a codec's method, unless they are nil.
func Recode(optional []byte, code func([]byte) ([]byte, error)) ([]byte, error) {
	if optional == nil {
		return nil, nil
	}
	return code(optional)
}
